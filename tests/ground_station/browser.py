from testbed.browser import *  # noqa: F403
