"""Asks a host in which folders it works now. MCP calls them roots."""

from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from tarloop import ToolError

TIMEOUT_S = 10


async def roots_of(
    request: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> list[Path] | types.InputRequiredResult:
    """Return the host's folders, or the result that has it send the call again with them.

    It is asked at each call, since Claude Code gives no notice when it enters a worktree.

    Raises:
        ToolError: The host says that it has roots, and does not give them.
    """
    session = request.session
    if not (session.client_capabilities and session.client_capabilities.roots):
        return []
    if session.protocol_version in MODERN_PROTOCOL_VERSIONS:  # In these, servers send no requests.
        if params.input_responses is None:
            return types.InputRequiredResult(input_requests={"roots": types.ListRootsRequest()})
        answer = params.input_responses.get("roots")
    else:
        try:
            answer = await session.send_request(
                types.ListRootsRequest(),
                types.ListRootsResult,
                TIMEOUT_S,
                ServerMessageMetadata(related_request_id=request.request_id),
            )
        except MCPError, ValueError:
            answer = None
    if not isinstance(answer, types.ListRootsResult):
        raise ToolError("The host did not say which git worktree you are in. Pass `worktree`.")
    uris = (root.uri for root in answer.roots)
    return [Path.from_uri(str(uri)) for uri in uris if uri.host in (None, "localhost")]
