"""The client's calls to the broker."""

from typing import Any

from corral.api.rest.knowledge import (
    Added,
    CollectionList,
    DocumentList,
    DocumentRequest,
    Found,
    SearchMode,
    SearchRequest,
)
from corral.api.rest.tools import (
    CallPage,
    CallRequest,
    CallResult,
    Login,
    LoginCallback,
    LoginRequest,
    Logout,
    PromptList,
    SkillList,
    SkillText,
    StartedLogin,
    ToolList,
)
from corral.client.transport import Transport, segment


def _login_path(server: str) -> str:
    return f"/v1/mcp-servers/{segment(server)}/login"


class ToolCalls(Transport):
    async def tools(self) -> ToolList:
        return await self._call(ToolList, "GET", "/v1/tools")

    async def skills(self) -> SkillList:
        return await self._call(SkillList, "GET", "/v1/skills")

    async def get_skill(self, name: str) -> SkillText:
        return await self._call(SkillText, "GET", f"/v1/skills/{segment(name)}")

    async def prompts(self) -> PromptList:
        return await self._call(PromptList, "GET", "/v1/prompts")

    async def call_tool(self, name: str, arguments: dict[str, Any] | None = None) -> CallResult:
        """A tool that fails is no exception: `is_error` says so."""
        body = CallRequest(arguments=arguments or {})
        return await self._call(CallResult, "POST", f"/v1/tools/{segment(name)}/call", body)

    async def start_login(self, server: str, port: int) -> StartedLogin:
        """The browser comes back to 127.0.0.1:`port`, unless the server's `oauth.redirect_uri` says."""
        return await self._call(StartedLogin, "POST", _login_path(server), LoginRequest(port=port))

    async def finish_login(self, server: str, callback_url: str) -> Login:
        return await self._call(Login, "PUT", _login_path(server), LoginCallback(callback_url=callback_url))

    async def logout(self, server: str) -> Logout:
        return await self._call(Logout, "DELETE", _login_path(server))

    async def tool_calls(
        self,
        *,
        tool: str = "",
        run_id: str = "",
        all_teams: bool = False,
        page_size: int = 50,
        page_token: str = "",
    ) -> CallPage:
        wanted = {"tool": tool, "run_id": run_id, "all_teams": all_teams}
        return await self._call(
            CallPage, "GET", "/v1/tool-calls", None, page_size=page_size, page_token=page_token, **wanted
        )

    async def collections(self) -> CollectionList:
        return await self._call(CollectionList, "GET", "/v1/knowledge")

    async def documents(self, collection: str) -> DocumentList:
        return await self._call(DocumentList, "GET", f"/v1/knowledge/{segment(collection)}/documents")

    async def add_document(
        self, collection: str, name: str, content: str | bytes, *, language: str = "", origin: str = ""
    ) -> Added:
        text, file = (content, None) if isinstance(content, str) else (None, content)
        body = DocumentRequest(name=name, text=text, content=file, language=language, origin=origin)
        return await self._call(Added, "POST", f"/v1/knowledge/{segment(collection)}/documents", body)

    async def remove_document(self, collection: str, name: str) -> None:
        await self._send("DELETE", f"/v1/knowledge/{segment(collection)}/documents/{segment(name)}")

    async def remove_collection(self, collection: str) -> None:
        await self._send("DELETE", f"/v1/knowledge/{segment(collection)}")

    async def search_knowledge(
        self, query: str, *, collection: str = "", limit: int = 5, mode: SearchMode = "both"
    ) -> Found:
        body = SearchRequest(query=query, collection=collection, limit=limit, mode=mode)
        return await self._call(Found, "POST", "/v1/knowledge/search", body)
