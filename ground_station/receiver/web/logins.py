"""Logging in and out, and who has access."""

from typing import Annotated, cast, get_args

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from firmware_bridge.errors import RowscoutError
from ground_station.receiver.store import access
from ground_station.receiver.store.access import Role
from ground_station.receiver.store.database import Store
from ground_station.receiver.web import gate
from ground_station.receiver.web.gate import Edit, Form, Person, TheStore
from ground_station.receiver.web.pages import render, saved

router = APIRouter(include_in_schema=False)


async def _open_form(request: Request) -> Form:
    return await gate.read_form(request, gate.MAX_FORM_BYTES)


@router.get("/login")
def login_page(request: Request, then: str = "") -> Response:
    return render(request, "login.html", then=then, name="", fault=None)


@router.post("/login")
def log_in(request: Request, store: TheStore, form: Annotated[Form, Depends(_open_form)]) -> Response:
    secret = access.start_session(store, form["name"], form["password"])
    if not secret:
        fault = "That name and password do not match. Check them, or ask an editor for a new login."
        return render(request, "login.html", 403, then=form["then"], name=form["name"], fault=fault)
    response = RedirectResponse(f"./{form['then'].lstrip('./')}", 303)
    secure = "https" in (request.url.scheme, request.headers.get("origin", "").partition(":")[0])
    # Lax, since a link from a report's sandbox counts as coming from another site.
    response.set_cookie(gate.COOKIE, secret, access.SESSION_S, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/logout", dependencies=[Depends(gate.own_form)])
def log_out(request: Request, store: TheStore) -> Response:
    access.end_session(store, request.cookies[gate.COOKIE])
    response = RedirectResponse("./login", 303)
    response.delete_cookie(gate.COOKIE)
    return response


@router.get("/access", dependencies=[Depends(gate.editor)])
def access_page(request: Request, store: TheStore) -> Response:
    return _access_page(request, store, None)


@router.post("/access")
def grant(request: Request, store: TheStore, form: Edit) -> Response:
    role = _role(form)
    secret = access.add_credential(store, role, form["name"])
    return _access_page(request, store, {"name": form["name"], "role": role, "secret": secret})


@router.post("/revoke")
def revoke(store: TheStore, person: Person, form: Edit) -> Response:
    if _role(form) != "device" and form["name"] == person.name:
        raise RowscoutError("You would lock yourself out. Ask another editor to revoke your login.")
    access.revoke_credential(store, _role(form), form["name"])
    return saved("access")


def _access_page(request: Request, store: Store, new: dict[str, str] | None) -> Response:
    people, devices = access.list_credentials(store, "reader"), access.list_credentials(store, "device")
    return render(request, "access.html", people=people, devices=devices, new=new)


def _role(form: Form) -> Role:
    if form["role"] not in get_args(Role):
        raise RowscoutError("Choose a device, a reader or an editor.")
    return cast(Role, form["role"])
