"""`bedrock:`, for Amazon Bedrock, with an API key or with credentials that sign each request."""

import re
from collections.abc import Mapping

from tarloop import UsageError

from ..address import Address
from ..seller import Login, Proof
from .cloud import Cloud, checked_name, variable

_REGION = r"[a-z]{2,8}(?:-[a-z]+)+-\d+"
_HOSTS = re.compile(
    r"(?:vpce-[\w-]+\.)?bedrock-(?P<kind>runtime|runtime-fips|mantle)"
    rf"\.(?P<region>{_REGION})\.(?:(?:vpce\.)?amazonaws\.com|api\.aws)"
)


class AwsLogin(Login):
    fix = "Run `aws sso login` or `aws configure`, or set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK."

    def __init__(self, service: str, region: str) -> None:
        from botocore.session import Session

        super().__init__()
        self._session = Session()
        self._service, self._region = service, region

    def prove(self, url: str, headers: Mapping[str, str], content: bytes) -> Proof:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        if not (credentials := self._session.get_credentials()):
            raise LookupError("No AWS credentials were found.")
        current = credentials.get_frozen_credentials()
        # A proxy may change any other header.
        signed = {k: v for k, v in headers.items() if k.startswith(("content-type", "x-amz"))}
        request = AWSRequest("POST", url, signed, content)
        SigV4Auth(current, self._service, self._region).add_auth(request)
        return Proof(dict(request.headers.items()), [current.secret_key, current.token or ""])


class Bedrock(Cloud):
    prefix = "bedrock"
    provider = "aws.bedrock"
    price_list = "aws"
    own_hosts = _HOSTS
    example = "global.anthropic.claude-sonnet-5-6"
    model_fix = (
        "Check the region. Most models need a profile's id, which starts like global. or us."
    )

    def address(self) -> Address:
        usual = "https://bedrock-runtime.{}.amazonaws.com"
        return self.under(self.given or Address.parse(usual.format(self._region())))

    def key_variables(self) -> tuple[str, ...]:
        return ("AWS_BEARER_TOKEN_BEDROCK",)

    def key_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key} if self.api == "messages" else super().key_headers(key)

    def login(self) -> Login:
        if not (host := _HOSTS.fullmatch(self.address().host)):
            return AwsLogin("bedrock", self._region())
        return AwsLogin("bedrock-mantle" if host["kind"] == "mantle" else "bedrock", host["region"])

    def _region(self) -> str:
        named = self.options.region or variable("AWS_REGION", "AWS_DEFAULT_REGION")
        if not (region := named or _region_of_profile()):
            raise UsageError("Name the AWS region in AWS_REGION, your profile or models.region.")
        return checked_name("an AWS region", region, _REGION)


def _region_of_profile() -> str:
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    try:
        return str(Session().get_config_variable("region") or "")
    except BotoCoreError as error:
        raise UsageError(AwsLogin.failure(error)) from error
