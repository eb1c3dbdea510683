"""`corral knowledge`."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from corral.api.knowledge import DOCUMENT_ENDINGS, MAX_DOCUMENT_BYTES
from corral.api.rest.knowledge import SearchMode
from corral.cli.batches.reports import counted, some_of
from corral.cli.connection import with_client
from corral.cli.output import AsJson, complain, harmless, local_time, note, print_json, print_table, warn
from corral.client import Client, Code, CorralError
from corral.common.errors import invalid, too_large

app = typer.Typer(help="Keep documents that runs can search.", no_args_is_help=True)


@app.command()
def add(
    collection: str,
    paths: Annotated[list[Path], typer.Argument(help="Files, or folders of them.")],
    language: Annotated[str, typer.Option(help="The whole collection's, such as de. At first English.")] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace another file of the same name.")
    ] = False,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove a folder's documents that are gone.")
    ] = False,
) -> None:
    """Add documents, or bring them up to date. It exits with 1 if any is refused.

    It reads .md, .txt, .html, .pdf, .docx, .epub, .xlsx and .csv files.
    """
    files = _named(paths)
    folders = tuple(f"{_document_name(path.resolve().name)}/" for path in paths if path.is_dir())

    async def add_all(client: Client) -> int:
        origins = await _origins_in(client, collection)
        refused, warnings = 0, set()
        for name, path in files.items():
            try:
                _check_origin(name, path, origins.get(name, ""), replace)
                content, origin = _content_of(path), _origin_of(path)
                added = await client.add_document(collection, name, content, language=language, origin=origin)
            except CorralError as error:
                if error.code is not Code.INVALID_ARGUMENT:
                    raise
                complain(error.message)
                refused += 1
                continue
            counts = f"{counted(added.passages, 'passage')}, {added.embedded:,} embedded"
            print(
                harmless(f"{name}: {counts}{', in place of the one before' * (name in origins)}"), flush=True
            )
            warnings |= set(added.warnings)
        for warning in warnings:
            warn(warning)
        await _handle_gone(client, collection, _gone(origins, files, folders), prune)
        return refused

    raise typer.Exit(bool(with_client("broker", add_all)))


async def _origins_in(client: Client, collection: str) -> dict[str, str]:
    if collection not in [each.name for each in (await client.collections()).collections]:
        return {}
    return {each.name: each.origin for each in (await client.documents(collection)).documents}


def _origin_of(path: Path) -> str:
    return str(path.resolve()).encode(errors="replace").decode()


def _check_origin(name: str, path: Path, origin: str, replace: bool) -> None:
    """A file that has been moved is the same document, and one that is still there is another."""
    if not replace and origin not in ("", _origin_of(path)) and Path(origin).is_file():
        raise invalid(
            f"{path} would replace {origin} as '{name}'; add a folder that holds both, or use --replace."
        )


def _gone(origins: Mapping[str, str], files: Mapping[str, Path], folders: tuple[str, ...]) -> list[str]:
    """Not those that came from another folder of the same name, and are still there."""
    missing = (name for name in origins if name.startswith(folders) and name not in files)
    return [name for name in missing if not Path(origins[name]).is_file()]


async def _handle_gone(client: Client, collection: str, names: Sequence[str], prune: bool) -> None:
    for name in names if prune else ():
        await client.remove_document(collection, name)
    if names and prune:
        note(f"Removed {some_of(names)}.")
    elif names:
        warn(f"The files of these are gone, and searches find them until --prune: {some_of(names)}.")


def _document_name(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # as the broker stores it


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """A file is named as it is called, and one in a folder by its path from that folder's name on."""
    files: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise invalid(f"There is no {path}.")
        found = _documents_in(path) if path.is_dir() else {path.name: path}
        for written, file in found.items():
            if files.setdefault(name := _document_name(written), file).resolve() != file.resolve():
                raise invalid(f"{files[name]} and {file} have the same name; add a folder that holds both.")
    return files


def _documents_in(folder: Path) -> dict[str, Path]:
    visible = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    ]
    documents = [file for file in visible if file.suffix.lower() in DOCUMENT_ENDINGS]
    if not documents:
        raise invalid(f"{folder} has no file that ends in {', '.join(DOCUMENT_ENDINGS)}.")
    if others := [
        file.relative_to(folder) for file in visible if file.suffix.lower() not in DOCUMENT_ENDINGS
    ]:
        note(f"Left out {counted(len(others), 'file')} of other formats in {folder}: {some_of(others)}.")
    return {Path(folder.resolve().name, file.relative_to(folder)).as_posix(): file for file in documents}


def _content_of(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise too_large(f"{path} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB; split it.")
        return path.read_bytes()
    except OSError as error:
        raise invalid(f"Cannot read {path}: {error.strerror}.") from error


@app.command("list")
def list_knowledge(collection: Annotated[str, typer.Argument()] = "", as_json: AsJson = False) -> None:
    """List the collections, or one collection's documents."""
    if collection:
        listing = with_client("broker", lambda client: client.documents(collection))
        rows = [(each.name, each.passages, local_time(each.added_at)) for each in listing.documents]
        print_json(listing) if as_json else print_table(["name", "passages", "added"], rows)
        return
    held = with_client("broker", lambda client: client.collections())
    sizes = [
        (each.name, each.documents, each.passages, each.model or "-", each.language or "en")
        for each in held.collections
    ]
    print_json(held) if as_json else print_table(
        ["name", "documents", "passages", "model", "language"], sizes
    )


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(metavar="QUERY")],
    collection: Annotated[str, typer.Option("--collection", "-c", help="By default all.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=50)] = 5,
    mode: SearchMode = "both",
    as_json: AsJson = False,
) -> None:
    """Print the passages that suit a query best."""
    found = with_client(
        "broker", lambda c: c.search_knowledge(" ".join(query), collection=collection, limit=limit, mode=mode)
    )
    if as_json:
        print_json(found)
        return
    for each in found.passages:
        place = f" ({each.place})" if each.place else ""
        print(harmless(f"{each.collection}/{each.document}{place}\n{each.text}\n"))
    for warning in found.warnings:
        warn(warning)
    if not found.passages:
        note("No passage matches.")


@app.command()
def remove(
    collection: str,
    documents: Annotated[
        list[str] | None, typer.Argument(help="As `corral knowledge list` names them.")
    ] = None,
    whole: Annotated[bool, typer.Option("--all", help="Remove the whole collection.")] = False,
) -> None:
    """Remove documents, or a collection."""
    if whole == bool(documents):
        raise invalid("Name the documents to remove, or give --all for the whole collection.")

    async def work(client: Client) -> None:
        if whole:
            await client.remove_collection(collection)
        for name in documents or ():
            await client.remove_document(collection, name)

    with_client("broker", work)
