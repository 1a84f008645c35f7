from testbed.cameras import *  # noqa: F403
