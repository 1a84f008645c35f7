"""What the page shows in words and numbers."""

from edge.appliance.attendant import Attendant
from edge.capture import BLIND_ADVICE, QUALITY_NAMES, Control


def status(attendant: Attendant, control: Control) -> dict[str, object]:
    progress = attendant.progress
    mood, state, problems = attendant.condition()
    pose, health = progress.pose, progress.health
    return {
        "mood": mood,
        "state": state,
        "problems": problems,
        "advice": sorted({BLIND_ADVICE[view.blind] for view in progress.views if view and view.blind}),
        "started": control.surveying,
        "block": control.block,
        "bunches": progress.bunches if progress.recording else None,
        "dropped_frames": progress.dropped_frames,
        "cameras": len(progress.newest),
        "beats": progress.beats,
        "fix": pose and QUALITY_NAMES[pose.quality],
        "satellites": pose and pose.satellites,
        "speed_mps": pose and pose.speed_mps,
        "hours_left": health and health.hours_left,
        "free_bytes": health and health.free_bytes,
        "temperature_c": health and health.temperature_c,
    }
