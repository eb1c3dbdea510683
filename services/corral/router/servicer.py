"""Routes an input by the first method that applies: a named model, keywords, the classifier, the default."""

from collections.abc import Sequence

from corral.api.errors import Code, CorralError
from corral.api.v1 import gateway_pb2
from corral.api.v1 import router_pb2 as pb
from corral.common import metrics
from corral.common.config.agent import Category, RouterConfig
from corral.common.config.loading import LiveConfig
from corral.common.errors import invalid, not_found, unavailable
from corral.common.peers import Peers
from corral.inference.completions import complete_request, response_in
from corral.router.categories import classification_request, match_keyword, read_classification
from corral.router.models import choose_model

ROUTES = metrics.counter("routes_total", "Inputs routed, by what decided.", "rung", "category")


class RouterServicer:
    def __init__(self, live_config: LiveConfig, peers: Peers) -> None:
        self._live_config = live_config
        self._peers = peers

    async def Route(self, request: pb.RouteRequest) -> pb.RouteResponse:
        if not request.input.strip():
            raise invalid("The input is empty; send some text.")
        if request.model.strip().lower() in ("", "auto"):
            route = await self._choose(request)
        else:
            route = await self._explicit(request)
        ROUTES.labels(pb.Rung.Name(route.rung).removeprefix("RUNG_").lower(), route.category).inc()
        return pb.RouteResponse(route=route)

    async def _explicit(self, request: pb.RouteRequest) -> pb.Route:
        resolved = await self._resolve(request.model)  # raises the gateway's own error for a bad name
        if request.needs_vision and "vision" not in resolved.capabilities:
            raise invalid(f"{resolved.model} cannot see images; name a model with vision, or `auto`.")
        return pb.Route(
            model=resolved.alias or resolved.model, rung=pb.RUNG_EXPLICIT, reason="the model was named"
        )

    async def _resolve(self, model: str) -> gateway_pb2.ResolveResponse:
        return await self._peers.gateway.Resolve(gateway_pb2.ResolveRequest(model=model, body_json="{}"))

    async def _choose(self, request: pb.RouteRequest) -> pb.Route:
        config = self._live_config.current
        route = await self._categorise(request.input, config.router)
        category, default = config.router.categories.get(route.category, Category()), config.models.default
        installed = (await self._peers.gateway.ListModels(gateway_pb2.ListModelsRequest())).models
        choice = choose_model(category.models, default, installed, needs_vision=request.needs_vision)
        if choice is None and choose_model(category.models, default, installed):
            raise invalid("No available model can see images; install one with vision, or send no image.")
        if choice is None:
            raise await self._why_no_model([*category.models, *filter(None, [default])], installed)
        route.model, route.agent = choice.model, category.agent or ""
        route.reason = f"{route.reason}; {choice.reason}"
        route.tool_tags.extend(category.tool_tags)
        if choice.skipped:
            route.warnings.append(f"{await self._why_skipped(choice.skipped)}, so {choice.model} answers.")
        return route

    async def _why_skipped(self, models: Sequence[str]) -> str:
        denials = {model: await self._denial_of(model) for model in models}
        causes = [denial.message.partition(";")[0] for denial in denials.values() if denial]
        if missing := [model for model, denial in denials.items() if not denial]:
            causes.append(f"No healthy host has {' or '.join(missing)}")
        return ". ".join(causes)

    async def _denial_of(self, model: str) -> CorralError | None:
        """The gateway's refusal, if the team may not use the model."""
        try:
            await self._resolve(model)
        except CorralError as error:
            return error if error.code is Code.PERMISSION_DENIED else None
        return None

    async def _categorise(self, text: str, config: RouterConfig) -> pb.Route:
        default = pb.Route(
            category=config.default_category or "", rung=pb.RUNG_DEFAULT, reason="no category matched"
        )
        if not config.categories:
            return pb.Route(rung=pb.RUNG_DEFAULT, reason="no categories are configured")
        if found := match_keyword(text, config.categories):
            return pb.Route(category=found[0], rung=pb.RUNG_KEYWORD, reason=f"the keyword '{found[1]}'")
        if config.model is None or list(config.categories) == [config.default_category]:
            return default
        try:
            category = await self._classify(text, config.model, config)
        except CorralError as error:
            default.warnings.append(f"The input was not classified: {error.message}")
            return default
        if category is None:
            default.warnings.append(f"The input was not classified: {config.model} named no category.")
            return default
        return pb.Route(category=category, rung=pb.RUNG_CLASSIFIER, reason=f"classified by {config.model}")

    async def _classify(self, text: str, model: str, config: RouterConfig) -> str | None:
        request = complete_request(classification_request(text, config.categories), model)
        call = self._peers.checkpoint.Complete(request, timeout=config.timeout_seconds)
        response = response_in([event async for event in call][-1].answer)
        return read_classification(response.message.text, config.categories)

    async def _why_no_model(
        self, configured: Sequence[str], installed: Sequence[gateway_pb2.Model]
    ) -> CorralError:
        for model in configured:
            if denial := await self._denial_of(model):
                return denial
        hosts = (await self._peers.gateway.ListHosts(gateway_pb2.ListHostsRequest())).hosts
        if any(host.healthy for host in hosts):
            # That host may have other models only, or may be healthy only to another gateway replica.
            if any("completion" in model.capabilities for model in installed):
                return unavailable("No host that has a chat model is up; `corral hosts` says why.")
            return not_found("No healthy host has a chat model; install one with `corral hosts pull`.")
        tried = ", ".join(host.url for host in hosts[:3])
        if any(host.engine != "ollama" or host.detected_engine for host in hosts):
            return unavailable(f"No host is usable ({tried}); `corral doctor` says why.")
        return unavailable(
            f"No Ollama host is reachable ({tried}); start Ollama, or set OLLAMA_HOST or `hosts`."
        )
