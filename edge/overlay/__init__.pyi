from .video import check_overlay as check_overlay
from .video import write_overlay_video as write_overlay_video
