from testbed.receivers import *  # noqa: F403
