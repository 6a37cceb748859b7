"""Signing in and out, and changing one's own password."""

import re

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from sidelight.errors import UnusableInputError
from sidelight.storage import accounts
from sidelight.storage.accounts import Kind, User
from sidelight.storage.passwords import check_password
from sidelight.web import identity
from sidelight.web.access import actor, current_user, public, requires
from sidelight.web.context import current

blueprint = Blueprint("account", __name__)


@blueprint.route("/sign-in", methods=["GET", "POST"])
@public
def sign_in() -> ResponseReturnValue:
    if request.method != "POST":
        return _onward() if current_user() else render_template("sign_in.html")
    name = request.form.get("name", "")
    if user := _checked(name, request.form.get("password", "")):
        identity.start_session(user, "password")
        return _onward()
    return render_template("sign_in.html", name=name, error="The name or password is wrong."), 401


@blueprint.get(accounts.LINK_PATH)
@public
def sign_in_once() -> ResponseReturnValue:
    if request.method == "HEAD":  # A link checker must not spend the link.
        return ""
    context = current()
    with context.database.session() as session:
        code = request.args.get("code", "")
        link = accounts.find_credential(session, Kind.LINK, code, context.now())
        user = link.user if link and accounts.spend(session, link) else None
    if user:
        identity.start_session(user, "one-time link")
    elif not current_user():
        return render_template("sign_in.html", error="That link is used or out of date."), 401
    return _onward()


@blueprint.post("/sign-out")
@requires()
def sign_out() -> ResponseReturnValue:
    identity.end_session()
    return redirect(url_for(".sign_in"), 303)


@blueprint.route("/account", methods=["GET", "POST"])
@requires()
def own_account() -> ResponseReturnValue:
    def page(error: str = "") -> ResponseReturnValue:
        shortest = accounts.MIN_PASSWORD_LENGTH
        return render_template(
            "account.html", error=error, shortest=shortest
        ), 422 if error else 200

    if request.method != "POST":
        return page()
    new = request.form.get("new_password", "")
    if new != request.form.get("repeated_password"):
        return page("The new password and its repeat differ.")
    if (user := _checked(actor(), request.form.get("password", ""))) is None:
        return page("The current password is wrong.")
    try:
        password_hash = accounts.hash_password(new, user.name)
    except UnusableInputError as error:
        return page(error.message)
    with current().database.session() as session:
        accounts.set_password(session, session.get_one(User, user.id), password_hash, user.name)
    identity.start_session(user, "new password")
    flash("Your password is changed, and your other browsers are signed out.", "success")
    return redirect(url_for(".own_account"), 303)


def _checked(name: str, password: str) -> User | None:
    context = current()
    address = request.remote_addr or ""
    return check_password(context.database, name, password, address, context.now())


def _onward() -> ResponseReturnValue:
    """To the page that was asked for, if it is one of ours."""
    path = request.args.get("next", "")
    return redirect(path if re.fullmatch(r"(/[\w.~+-]+)+", path, re.ASCII) else "/", 303)
