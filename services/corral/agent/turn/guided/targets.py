"""Whether a writing call is aimed at what the request is about. A schema makes a model pick something."""

from corral.agent.state.records import Call, Tool
from corral.agent.turn.guided.identifiers import only_value_found
from corral.agent.turn.guided.job import Job
from corral.agent.turn.guided.parameters import identifiers_of
from corral.agent.turn.result_text import as_lines
from corral.agent.turn.shortlist import searchable
from corral.agent.turn.stated import is_composition, is_stated, leaves
from corral.agent.turn.values import mentions, names_in
from corral.text.ranking import terms


def is_off_target(job: Job, tool: Tool, call: Call) -> bool:
    if earlier := job.failed_calls_of(tool):
        return _is_another_target(job, tool, call, earlier[-1])
    return not all(_is_asked_for(job, tool, call.arguments[name]) for name in identifiers_of(tool))


def _is_asked_for(job: Job, tool: Tool, identifier: object) -> bool:
    """The user gave it, a search for the user's words found it, or its record has some of those words."""
    if mentions(f"{job.request}\n{job.background}", identifier):
        return True
    wanted = set(terms(job.request)) - set(terms(searchable(tool)))
    for call, result in job.found:
        texts = [value for value in leaves(call.arguments) if not isinstance(value, bool)]
        records = [line for line in as_lines(result.text).splitlines() if mentions(line, identifier)]
        if records and (is_stated(texts, job.sources) or wanted & set(terms(" ".join(records)))):
            return True
    return False


def _is_another_target(job: Job, tool: Tool, call: Call, failed: Call) -> bool:
    """A second try may mend its arguments. It never moves on to another record, or to one that was listed."""
    if any(call.arguments[name] != failed.arguments[name] for name in identifiers_of(tool)):
        return True
    given = list(leaves(failed.arguments))
    if _drops_a_name(job.request, given, call):
        return True
    about_it = [r.text for made, r in job.found if any(value in given for value in leaves(made.arguments))]
    known = "\n".join(
        [job.request, job.background, *about_it, *map(str, given + only_value_found(job, tool))]
    )
    texts = [
        value for value in leaves(call.arguments) if isinstance(value, str) and not is_composition(value)
    ]
    return not all(mentions(known, part) for text in texts for part in text.split("/") if part)


def _drops_a_name(request: str, given: list[object], call: Call) -> bool:
    """While it mends a query, a small model may lose the very value that was to be written."""
    queries = " ".join(str(value) for value in given if is_composition(value))
    names = [name for name in names_in(request) if mentions(queries, name) and not request.startswith(name)]
    return not all(mentions(str(list(leaves(call.arguments))), name) for name in names)
