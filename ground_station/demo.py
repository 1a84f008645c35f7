"""Surveys of the simulator's vines, through the same loop as a real camera's, and their report."""

import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from edge.cameras import Camera, Frame
from edge.capture import Capture, Progress, RunConfig
from edge.placing import Mount
from edge.survey import BLIND_ADVICE, SurveySummary
from edge.vision import load_detector
from firmware_bridge.positions import Positions
from firmware_bridge.recordings import read_recording
from ground_station.exports import export_surveys
from ground_station.maps import MapOptions
from ground_station.simulator import Block, BlockSimulation, Outing, Simulation, write_survey

BLOCK = Block()
RATES_L_PER_HA = (200.0, 300.0, 400.0)


class SimulatedCamera(Camera):
    def __init__(self, simulation: Simulation | BlockSimulation) -> None:
        super().__init__("the simulator", len(simulation))
        self._simulation = simulation

    def _frames(self) -> Iterator[Frame]:
        return self._simulation.frames()


def true_config(simulation: Simulation | BlockSimulation, out: Path) -> RunConfig:
    """The mount as someone with a tape measure would write it down."""
    mount = simulation.mount
    return RunConfig(
        out=str(out),
        block=simulation.block.name if isinstance(simulation, BlockSimulation) else "simulated row",
        mount=Mount(
            side=mount.side,
            distance_m=mount.distance_m or None,
            hfov_deg=mount.hfov_deg,
            tilt_deg=mount.tilt_deg,
            forward_m=mount.forward_m,
            right_m=mount.right_m,
            down_m=mount.down_m,
            fruit_height_m=mount.fruit_height_m if mount.tilt_deg else None,
            gps_lag_s=0.0,  # a recorded fix carries the time at which it was true
        ),
    )


def nmea_positions(simulation: Simulation | BlockSimulation) -> Positions:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "row.nmea")
        path.write_bytes(simulation.nmea().encode())
        recording = read_recording(path)
    return Positions(recording.kind, recording.track())


def survey_simulation(
    simulation: Simulation | BlockSimulation,
    out: Path,
    model: str | None,
    stop: threading.Event,
    watch: Callable[[Progress], object] | None,
) -> list[SurveySummary]:
    config, camera, positions = (
        true_config(simulation, out),
        SimulatedCamera(simulation),
        nmea_positions(simulation),
    )
    capture = Capture(config, camera, positions, load_detector(model), stop, watch, simulated=True)
    events = logging.getLogger("edge.capture.events")
    events.addFilter(_spares_the_lamp)
    try:
        return list(capture.surveys())
    finally:
        events.removeFilter(_spares_the_lamp)


def _spares_the_lamp(record: logging.LogRecord) -> bool:
    """The simulator's lamp cannot fail, so its dark frames are headlands, and need no advice."""
    return BLIND_ADVICE["dark"] not in record.getMessage()


def report_on(survey: Path, block: Block, out: Path) -> dict[str, Path]:
    """Adds an earlier date and hand counts, both taken from the block's truth. Needs the station extra."""
    from ground_station.maps import make_maps
    from ground_station.report import write_report

    if (out / "earlier").is_dir() and (sheet := out / "counts.csv").is_file():
        with sheet.open("rb") as file:
            from_a_demo = file.readline().strip() == b"site,lat,lon,length_m,bunches,weight_kg"
        if from_a_demo:  # a grower's own is refused below
            sheet.unlink()
    earlier = write_survey(
        out / "earlier", replace(block, ripening=-1.0), Outing(day=-21, visible=0.85, thumbnails=0)
    )
    sites = [
        (site.lon, site.lat, site.length_m)
        for site in make_maps(survey).suggested_sites
        if site.lon and site.lat
    ]
    counts = block.write_counts(out / "counts.csv", sites) if sites else None
    options = MapOptions(
        counts=counts,
        compare_with=(earlier,),
        row_spacing_m=block.row_spacing_m,
        rates=RATES_L_PER_HA,
        rate_unit="L/ha",
    )
    files = {"Maps": out / "maps.gpkg", "Report": out / "report.html"}
    export_surveys(survey, files["Maps"], options=options)
    write_report(survey, files["Report"], options=options)
    return files
