"""The pages that ask for a code, and that turn a second factor on and off."""

import base64
from typing import Any, cast

import qrcode
from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django_otp.plugins.otp_totp.models import TOTPDevice, default_key
from qrcode.image.svg import SvgPathFillImage

from boards.access import account_trail
from boards.screen_kit import staff
from boards.screen_kit.forms import ActionForm, posted
from console.sign_in import gate, passwords, second_factor

# Kept with the browser's session, so that another browser with the password never sees this key.
_PENDING_KEY = "second_factor_key"
_CODE_INPUT = {"autocomplete": "one-time-code", "autocapitalize": "off", "spellcheck": "false"}


class CodeForm(ActionForm):
    code = forms.CharField(
        max_length=64,
        widget=forms.TextInput(_CODE_INPUT | {"autofocus": True}),
        help_text="The 6 digits in your authenticator app, or one of your recovery codes.",
    )

    def is_accepted(self, user: User) -> bool:
        if self.is_valid() and not second_factor.accepts(user, self.cleaned_data["code"]):
            self.add_error("code", "That code is wrong or has been used. Try the next one.")
        return self.is_valid()


class EnrolForm(ActionForm):
    code = forms.CharField(
        max_length=64,
        widget=forms.TextInput(_CODE_INPUT | {"inputmode": "numeric"}),
        help_text="The 6 digits that the app now shows.",
    )
    password = forms.CharField(
        label="Your password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )


def ask_for_code(request: HttpRequest) -> HttpResponse:
    user, form = cast(User, request.user), CodeForm(posted(request))
    if gate.needs_code(request):
        try:
            if not form.is_accepted(user):
                return _page(request, "code", "Enter your code", form=form)
        except second_factor.MustWait as wait:
            return passwords.wait_page(request, "codes", wait.until)
        gate.let_in(request, user)
    onward = request.GET.get("next", "")
    is_ours = onward.startswith("/") and url_has_allowed_host_and_scheme(onward, None)
    return redirect(onward if is_ours else "admin:index")


def manage(request: HttpRequest) -> HttpResponse:
    user, form = cast(User, request.user), CodeForm(posted(request))
    if second_factor.app_of(user) is None:
        return _enrol(request, user)
    try:
        if not form.is_accepted(user):
            left = second_factor.recovery_codes_left(user)
            return _page(request, "enrolled", "Second factor", form=form, left=left)
    except second_factor.MustWait as wait:
        return passwords.wait_page(request, "codes", wait.until)
    if "turn_off" not in request.POST:
        codes = second_factor.renew_recovery_codes(staff.actor(request), user)
        return _recovery_codes(request, codes)
    second_factor.turn_off(staff.actor(request), user)
    messages.success(request, "Your second factor is off. Your password alone now signs you in.")
    return redirect("admin:index")


def change_own_password(request: HttpRequest) -> HttpResponse:
    with account_trail.recording(request):
        return admin.site.password_change(request)


def account_links(request: HttpRequest) -> list[dict[str, str]]:
    return [
        {"title": "Change password", "link": reverse("admin:password_change")},
        {"title": "Second factor", "link": reverse("sign_in:second_factor")},
    ]


def _enrol(request: HttpRequest, user: User) -> HttpResponse:
    key, form = request.session.setdefault(_PENDING_KEY, default_key()), EnrolForm(posted(request))
    if form.is_valid():
        given = form.cleaned_data
        if not passwords.is_correct(request, given["password"]):
            form.add_error("password", "That is not your password.")
        elif codes := second_factor.turn_on(staff.actor(request), user, key, given["code"]):
            del request.session[_PENDING_KEY]
            gate.let_in(request, user)
            return _recovery_codes(request, codes)
        else:
            form.add_error("code", "That code is wrong. Check that your phone's clock is right.")
    app = TOTPDevice(user=user, key=key)
    drawing = qrcode.make(app.config_url, image_factory=SvgPathFillImage).to_string()
    shown = {
        "qr_code": base64.b64encode(drawing).decode(),
        "key": base64.b32encode(app.bin_key).decode(),
    }
    return _page(request, "enrol", "Second factor", form=form, **shown)


def _recovery_codes(request: HttpRequest, codes: list[str]) -> HttpResponse:
    return _page(request, "recovery_codes", "Your recovery codes", codes="\n".join(codes))


def _page(request: HttpRequest, template: str, title: str, **context: Any) -> HttpResponse:
    context = admin.site.each_context(request) | {"title": title} | context
    return render(request, f"console/sign_in/{template}.html", context)


app_name = "sign_in"
urlpatterns = [
    path("login/code/", admin.site.admin_view(ask_for_code), name="code"),
    path("second-factor/", admin.site.admin_view(manage), name="second_factor"),
    path("password_change/", admin.site.admin_view(change_own_password)),
]
