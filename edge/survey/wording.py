"""A survey's summary in words."""

from edge.compactness import NOT_CALIBRATED
from edge.survey.doubt import DOUBTS, LATER_DOUBT
from edge.survey.summary import Outages, SurveySummary
from firmware_bridge.screening import describe_wild_fixes
from firmware_bridge.wording import counted

EARLY_ENDINGS = {
    None: "was cut short or is still being written",
    "cut": "was cut by a power loss",
    "disk_full": "ended because the disk was full",
    "failed": "ended on a fault",
}


def in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in counts.items())


def describe(summary: SurveySummary) -> str:
    """The closing summary, for people."""
    frames = f"{summary.frames:,}"
    if summary.duration_s is not None:
        frames += f" over {summary.duration_s:,.1f} s"
    frames += f", {summary.frames_with_position:,} with a position"
    if summary.passed_frames:
        frames += f", {summary.frames - summary.passed_frames:,} examined"
    if summary.dropped_frames:
        frames += f", {summary.dropped_frames:,} dropped"
    if summary.kept_frames:
        frames += f", {summary.kept_frames:,} kept"
    lines = [("Survey", str(summary.path))]
    if summary.simulated:
        lines.append(("Input", "simulated: these are not real vines"))
    if summary.block:
        lines.append(("Block", summary.block))
    if summary.row:
        lines.append(("Row", summary.row))
    lines += [("Model", summary.model), ("Frames", frames)]
    if summary.skipped_files:
        lines.append(("Skipped", f"{len(summary.skipped_files):,} of the files could not be read whole"))
    lines += _fault_lines(summary)
    found = "not surveyed: no frame showed anything" if summary.saw_nothing else f"{summary.bunches:,}"
    if summary.unreliable_bunches:
        found += f", {summary.unreliable_bunches:,} of them in doubt"
    lines.append(("Bunches", found))
    if summary.mean_closure is not None:
        lines.append(("Closure", f"{summary.mean_closure:.2f} on average"))
    if summary.mean_compactness is not None:
        rated = summary.bunches - sum(summary.not_rated.values())
        scale = "calibrated" if summary.compactness_calibrated else NOT_CALIBRATED
        lines.append(
            ("Compactness", f"{summary.mean_compactness:.1f} on average over {rated:,} (OIV 204, {scale})")
        )
    if summary.not_rated:
        lines.append(("Not rated", in_words(summary.not_rated)))
    lines += [("Placed", line) for line in _placing_lines(summary)]
    if summary.mean_position_error_m is not None:
        lines.append(
            ("Accuracy", f"places within {summary.mean_position_error_m:.2f} m on average (95% radius)")
        )
    lines += [("Clock", describe_clock(offset_s)) for offset_s in summary.clock_offsets_s]
    lines += [("Row", warning) for warning in summary.row_warnings]
    lines += _doubt_lines(summary)
    lines += [("Mount", warning) for warning in summary.mount_warnings]
    return "\n".join(f"{label:<12}{text}" for label, text in lines)


def describe_clock(offset_s: float | None) -> str:
    if offset_s is None:
        return "not checked: the picture and the track share no start, stop or turn within 15 s"
    if not offset_s:
        return "agrees with the track's, by the starts, stops and turns in both"
    late = "behind" if offset_s > 0 else "ahead of"
    return f"{abs(offset_s):.1f} s {late} the track's, by the starts, stops and turns in both, and corrected"


def _doubt_lines(summary: SurveySummary) -> list[tuple[str, str]]:
    lines = []
    label = "UNRELIABLE" if summary.unreliable else "Unreliable"
    for doubt, frames in summary.doubted_frames.items():
        cause, fix = DOUBTS.get(doubt, LATER_DOUBT)
        lines.append((label, f"{cause}, in {frames:,} of {counted(summary.frames, 'frame')}: {fix}"))
    if summary.unfamiliar:
        lines.append((label, "the model does not know this scene, so the count may be far out"))
    elif summary.unreliable_frames:
        marked = f"{counted(summary.unreliable_frames, 'frame')} unfamiliar to the model"
        lines.append(("Unreliable", f"{marked}, and the bunches taken there"))
    return lines


def _fault_lines(summary: SurveySummary) -> list[tuple[str, str]]:
    lines = []
    if summary.ending in EARLY_ENDINGS:
        lines.append(("Ending", f"the survey {EARLY_ENDINGS[summary.ending]}"))
    if (turns := summary.dark_turns).count:
        lines.append(("Turns", f"{turns.count:,} in the dark, over {turns.distance_m:,.0f} m"))
    if blind := summary.blind_outside_turns:
        lines.append(("Blind", f"frames that showed nothing: {in_words(blind)}"))
    for label, outages in (("Camera", summary.camera_outages), ("GPS", summary.gps_outages)):
        if outages.count:
            lines.append((label, describe_outages(outages)))
    if summary.wild_fixes:
        lines.append(("GPS", describe_wild_fixes(summary.wild_fixes)))
    if summary.missed_m:
        lines.append(("Missed", f"{summary.missed_m:,.1f} m not surveyed"))
    return lines


def describe_outages(outages: Outages) -> str:
    times = "once" if outages.count == 1 else f"{outages.count:,} times"
    return f"lost {times}" + (f", for {outages.duration_s:,.1f} s" if outages.duration_s else "")


def _placing_lines(summary: SurveySummary) -> list[str]:
    if summary.bunches_along_row and summary.mean_position_error_m is None:
        return [f"{summary.bunches_along_row:,} along the row, by the picture's travel"]
    nowhere, at_vehicle = summary.bunches_without_position, summary.bunches_at_vehicle
    sized = min(summary.bunches_with_size, summary.bunches - nowhere - at_vehicle)  # travel gives sizes too
    unsized = summary.bunches - nowhere - at_vehicle - sized
    counts = {
        "where they hang": sized,
        "at the middle of the view, without sizes: give --hfov to `rowscout place`": unsized,
        "at the vehicle, without sizes: no --side or --distance, or the track did not move": at_vehicle,
        "nowhere: there was no fix": nowhere,
    }
    return [f"{count:,} {where}" for where, count in counts.items() if count]
