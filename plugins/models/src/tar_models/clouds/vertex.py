"""`vertex:`, for Google Cloud's Vertex AI, with Application Default Credentials."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar
from urllib.parse import quote

from tarloop import Request, UsageError

from ..address import Address
from ..anthropic import API_VERSION, Anthropic
from ..api import Json
from ..gemini import Gemini
from ..options import ApiName
from ..remote import Remote
from ..seller import Login, Proof
from .cloud import Cloud, checked_name, variable

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_PLACES: dict[ApiName, str] = {
    "messages": "publishers/anthropic",
    "gemini": "publishers/google",
    "responses": "publishers/openai/v1",
    "chat": "endpoints/openapi",
}


class GoogleLogin(Login):
    fix = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."

    def __init__(self) -> None:
        from google.auth.transport import requests

        super().__init__()
        self._http = requests.Request()

    @cached_property
    def found(self) -> tuple[Any, str | None]:
        """The credentials, and their project if they have one."""
        import google.auth

        return google.auth.default(scopes=[_SCOPE])

    def prove(self, url: str, headers: Mapping[str, str], content: bytes) -> Proof:
        credentials, added = self.found[0], dict[str, str]()
        credentials.before_request(self._http, "POST", url, added)
        return Proof(added, [credentials.token])


class VertexClaude(Anthropic):
    """The Messages API, with the model in the path and the version in the body."""

    def own_headers(self, key: str) -> dict[str, str]:
        return {}

    def route(self) -> str:
        method = "streamRawPredict" if self.stream else "rawPredict"
        return f"/models/{quote(self.name, safe='@')}:{method}"

    def fields(self, request: Request) -> Json:
        version = "vertex-2023-10-16" if self.needs_old_version else API_VERSION
        return super().fields(request) | {"model": None, "anthropic_version": version}


class VertexGemini(Gemini):
    def route(self) -> str:
        return super().route().removeprefix("/v1beta")


class Vertex(Cloud):
    prefix = "vertex"
    provider = "gcp.vertex_ai"
    price_list = "google"
    own_hosts = re.compile(r"(?:[a-z0-9-]+-)?aiplatform(?:\.[a-z0-9-]+\.rep)?\.googleapis\.com")
    example = "gemini-4-hydrogen"
    model_fix = "Check the region, and that the model is enabled for the project."
    drivers: ClassVar[dict[ApiName, type[Remote]]] = Cloud.drivers | {
        "messages": VertexClaude,
        "gemini": VertexGemini,
    }

    def usual_api(self) -> ApiName:
        return "gemini" if self.family.maker == "google" else super().usual_api()

    def address(self) -> Address:
        named = self.options.region or variable("GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION")
        region = checked_name("a region", named or "global")
        root = self.given or Address.parse(f"https://{_host(region)}")
        path = root.parts.path.rstrip("/")
        if "/projects/" not in path:
            version = "v1beta1" if self.api == "gemini" else "v1"  # As each maker's SDK has it.
            path = re.sub(r"/v1(?:beta1)?$", "", path)
            path += f"/{version}/projects/{self._project()}/locations/{region}"
        return root.at(f"{path}/{_PLACES[self.api]}")

    def login(self) -> Login:
        return self._login

    @cached_property
    def _login(self) -> GoogleLogin:
        return GoogleLogin()

    def _project(self) -> str:
        named = variable("GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID")
        if not (project := self.options.project or named or self._project_of_login()):
            raise UsageError("Name the project in GOOGLE_CLOUD_PROJECT or models.project.")
        return checked_name("a project", project, r"\w[\w.:-]*")

    def _project_of_login(self) -> str | None:
        from google.auth.exceptions import GoogleAuthError

        try:
            return self._login.found[1]
        except GoogleAuthError as error:
            raise UsageError(GoogleLogin.failure(error)) from error


def _host(region: str) -> str:
    if region in ("us", "eu"):
        return f"aiplatform.{region}.rep.googleapis.com"
    return (
        "aiplatform.googleapis.com" if region == "global" else f"{region}-aiplatform.googleapis.com"
    )
