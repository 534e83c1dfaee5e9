"""What `nopa view --serve` answers with: a file's graph as it was last saved, the search, and edits."""

import re
import threading
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from nopa_ros.cli.edit import edit_map
from nopa_ros.core.errors import NopaError, blaming
from nopa_ros.core.files import file_version
from nopa_ros.core.graph import SceneGraph
from nopa_ros.graphs import load_graph
from nopa_ros.map.edits import Edit
from nopa_ros.outputs.page.content import first_seen_ms, page_content
from nopa_ros.questions.search import ask
from nopa_ros.storage.saved_graph import labels_in_map


class _Saved(NamedTuple):
    version: str
    graph: SceneGraph
    content: dict[str, Any]


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    edit: Edit
    #: Of the objects as the user saw them. In a map that has since been replaced, their ids are other objects'.
    first_seen_ms: dict[int, int] = {}


def _is_undone(edit: Edit, graph: SceneGraph) -> bool:
    """An object that has left the map since tells nothing either way."""
    shown = graph.by_id
    return (
        any(key in shown for key in (*edit.delete, *(part for _, *parts in edit.merge for part in parts)))
        or any(key in graph.deleted for key in edit.restore)
        or any(key in shown and shown[key].label.split() != name.split() for key, name in edit.rename.items())
    )


class ServedMap:
    """Any thread may call it."""

    def __init__(self, path: Path, is_editable: bool, embedder: str = "") -> None:
        self._path, self._is_editable, self._embedder = path, is_editable, embedder
        self._file_lock = threading.RLock()
        self._search_lock = threading.Lock()  # The models serve one at a time, and the page goes on meanwhile.
        self._saved = self._read(self._version())
        self._made: list[Edit] = []
        self._undone: list[str] = []

    def _version(self) -> str:
        with blaming(f"cannot read {self._path}", OSError):
            return "-".join(map(str, file_version(self._path)))

    def _read(self, version: str) -> _Saved:
        graph = load_graph(self._path, {"particles", "embeddings", "photos", "floors"})
        labels = labels_in_map(self._path) if self._is_editable and graph.deleted else {}
        content = page_content(graph, graph.unconfirmed, labels)
        return _Saved(version, graph, content | {"served": {"version": version, "isEditable": self._is_editable}})

    def _latest(self) -> _Saved:
        with self._file_lock:
            if (version := self._version()) != self._saved.version:
                self._saved = self._read(version)
                self._undone += [edit.summary() for edit in self._take_undone()]
            return self._saved

    def _take_undone(self) -> list[Edit]:
        undone = [edit for edit in self._made if _is_undone(edit, self._saved.graph)]
        self._made = [edit for edit in self._made if edit not in undone]
        return undone

    def prepare_search(self) -> None:
        """Loads the slow models, which only a graph with embeddings needs."""
        if self._saved.graph.embedding_model:
            self.search("a red chair")

    def content(self) -> dict[str, Any]:
        return self._latest().content

    def status(self) -> dict[str, Any]:
        """`undone` tells of edits from here that the file has lost to another program's save."""
        return {"version": self._latest().version, "undone": self._undone}

    def search(self, text: str) -> dict[str, Any]:
        graph, key = self._latest().graph, re.fullmatch(r"\s*#?([0-9]{1,19})\s*", text)
        with self._search_lock:
            answer = ask(graph, id=int(key[1])) if key else ask(graph, text=text, embedder=self._embedder)
        return {
            "ids": [str(item.id) for item in answer.objects],
            "understood": answer.understood,
            "notUnderstood": answer.not_understood,
            "reply": answer.reply,
            "whyEmpty": answer.why_empty,
        }

    def edit(self, body: bytes) -> dict[str, Any]:
        with blaming("that is not an edit", msgspec.DecodeError, UnicodeDecodeError):
            request = msgspec.json.decode(body, type=_Request, strict=False)  # Ids come as text.
        with self._file_lock:
            graph = self._latest().graph
            for key, seen_ms in request.first_seen_ms.items():
                if (item := graph.lookup(key)) and item.id == key and first_seen_ms(item) != seen_ms:
                    raise NopaError(f"object {key} is no longer the one that the page showed; look at it again")
            edit_map(self._path, request.edit)
            self._saved = self._read(self._version())
            self._made, self._undone = [*self._made, request.edit], []
            self._take_undone()  # The user has just replaced these.
        return {"message": request.edit.summary()}

    def finish(self) -> None:
        """Waits for an edit that is under way."""
        with self._file_lock:
            pass
