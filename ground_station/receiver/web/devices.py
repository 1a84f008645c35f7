"""What a device asks while it syncs. Every request is safe to repeat."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Path, Response

from edge.sync import ChunkInfo, Greeting, Holding, Inventory, SyncManifest, wire
from firmware_bridge.errors import RowscoutError
from ground_station.receiver.store import surveys
from ground_station.receiver.web import gate
from ground_station.receiver.web.gate import TheStore

_REFERENCE = "#/components/schemas/{name}"
SCHEMAS = msgspec.json.schema_components(
    [Greeting, Holding, Inventory, SyncManifest], ref_template=_REFERENCE
)[1]
_REFUSALS = {
    400: "The content does not fit the format",
    401: "The token is wrong or revoked",
    403: "The survey is another device's",
    409: "The upload is damaged, a chunk is missing, or a later state is here",
    413: "The upload is too large",
    426: "The protocol or the survey format is unknown",
    503: "The store is busy or away: try again",
    507: "The store's disk is full",
}

DeviceName = Annotated[str, Depends(gate.device)]
Upload = Annotated[bytes, Depends(gate.body)]
SurveyId = Annotated[str, Path(pattern=f"^{wire.SURVEY_ID}$")]

router = APIRouter(
    prefix="/api",
    tags=["devices"],
    dependencies=[Depends(gate.device)],
    responses={status: {"description": meaning} for status, meaning in _REFUSALS.items()},
)


def _content(kind: Any) -> dict[str, Any]:
    (schema,), _ = msgspec.json.schema_components([kind], ref_template=_REFERENCE)
    return {"content": {"application/json": {"schema": schema}}}


def _json(answer: object) -> Response:
    return Response(msgspec.json.encode(answer), media_type="application/json")


@router.get("/device", responses={200: _content(Greeting)})
def greet(device: DeviceName) -> Response:
    """Checks the token and the versions."""
    return _json(Greeting(device))


@router.get("/surveys/{survey_id}", responses={200: _content(Holding | None)})
def read_holding(store: TheStore, survey_id: SurveyId) -> Response:
    """The state that readers see, or null."""
    return _json(surveys.read_holding(store, survey_id))


@router.get("/surveys/{survey_id}/chunks", responses={200: _content(Inventory)})
def read_inventory(store: TheStore, survey_id: SurveyId) -> Response:
    """The chunks that need not be sent."""
    return _json(surveys.read_inventory(store, survey_id))


@router.put(
    "/surveys/{survey_id}/chunks/{checksum}",
    responses={200: _content(ChunkInfo)},
    openapi_extra={"requestBody": {"required": True, "content": {"application/zstd": {}}}},
)
def put_chunk(
    store: TheStore, device: DeviceName, survey_id: SurveyId, checksum: str, body: Upload
) -> Response:
    """One Zstandard frame of MessagePack `[table, [row, ...]]`. `checksum` is the MessagePack's SHA-256."""
    return _json(surveys.put_chunk(store, device, survey_id, wire.decompress(body, checksum)))


@router.put(
    "/surveys/{survey_id}",
    responses={200: _content(Holding)},
    openapi_extra={"requestBody": {"required": True, **_content(SyncManifest)}},
)
def commit(store: TheStore, device: DeviceName, survey_id: SurveyId, body: Upload) -> Response:
    """Makes exactly these chunks the survey that readers see, in one transaction."""
    try:
        manifest = msgspec.json.decode(body, type=SyncManifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RowscoutError(f"The manifest cannot be read: {error}.") from error
    return _json(surveys.commit(store, device, survey_id, manifest))
