"""`azure:`, for Azure OpenAI and Microsoft Foundry, with a key or an Entra ID login."""

import re
from collections.abc import Mapping

from tarloop import UsageError

from ..address import Address
from ..options import ApiName
from ..seller import Login, Proof
from .cloud import Cloud, checked_name, variable


class EntraLogin(Login):
    fix = "Run `az login`, or set the variables of a service principal or a workload identity."

    def __init__(self, scope: str) -> None:
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        super().__init__()
        try:
            self._token = get_bearer_token_provider(DefaultAzureCredential(), scope)
        except (ValueError, OSError) as error:
            raise UsageError(self.failure(error)) from error

    def prove(self, url: str, headers: Mapping[str, str], content: bytes) -> Proof:
        return Proof.bearer(self._token())


class Azure(Cloud):
    prefix = price_list = "azure"
    provider = "azure.ai.openai"
    own_hosts = re.compile(r"[\w-]+\.(?:openai|services\.ai|cognitiveservices)\.azure\.com")
    example = "gpt-6.2-sol"
    model_fix = "Name the deployment. If its name is not its model's, set models.base_model too."

    def url_from_variables(self) -> str:
        if self.family.maker == "anthropic":
            if url := variable("ANTHROPIC_FOUNDRY_BASE_URL"):
                return url
            if resource := variable("ANTHROPIC_FOUNDRY_RESOURCE"):
                name = checked_name("a resource", resource, r"[\w-]+")
                return f"https://{name}.services.ai.azure.com"
        return variable("AZURE_OPENAI_ENDPOINT")

    def usual_api(self) -> ApiName:
        if self.given and self.given.names_deployment:
            return "chat"
        # A deployment whose name tells nothing is most likely of one of OpenAI's models.
        return "messages" if self.family.maker == "anthropic" else "responses"

    def address(self) -> Address:
        if not (given := self.given):
            raise UsageError(
                "Give the resource's address, such as https://NAME.openai.azure.com, as "
                "--base-url or in AZURE_OPENAI_ENDPOINT."
            )
        return given if given.names_deployment else self.under(given.without("api-version"))

    def key_variables(self) -> tuple[str, ...]:
        for_claude = ("ANTHROPIC_FOUNDRY_API_KEY",) if self.api == "messages" else ()
        return (*for_claude, "AZURE_OPENAI_API_KEY")

    def key_headers(self, key: str) -> dict[str, str]:
        return {"api-key": key} | ({"x-api-key": key} if self.api == "messages" else {})

    def login(self) -> Login:
        foundry = self.api == "messages" or "/api/projects/" in str(self.given)
        return EntraLogin(f"https://{'ai' if foundry else 'cognitiveservices'}.azure.com/.default")
