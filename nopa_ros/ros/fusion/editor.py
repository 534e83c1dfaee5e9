"""Corrections of the fusion node's map, by its services or by `nopa edit`. Each is saved before it is answered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nopa_ros import srv
from nopa_ros.core.errors import NopaError
from nopa_ros.map.edits import Edit
from nopa_ros.ros.fusion.keeper import MapKeeper, answer
from nopa_ros.ros.node import NopaNode

_INBOX_PERIOD_S = 0.5


class MapEditor:
    def __init__(self, node: NopaNode, keeper: MapKeeper, on_edit: Callable[[], None]) -> None:
        self._keeper, self._on_edit = keeper, on_edit
        node.create_service(srv.DeleteObjects, "delete_objects", partial(answer, self._delete))
        node.create_service(srv.RenameObject, "rename_object", partial(answer, self._rename))
        node.create_service(srv.RenameRoom, "rename_room", partial(answer, self._rename_room))
        node.create_service(srv.MergeObjects, "merge_objects", partial(answer, self._merge))
        node.every(_INBOX_PERIOD_S, partial(keeper.inbox.answer, self._make))

    def _delete(self, request: Any) -> str:
        ids = list(request.ids)
        return self._make(Edit(restore=ids) if request.restore else Edit(delete=ids))

    def _rename(self, request: Any) -> str:
        return self._make(Edit(rename={request.id: request.label}))

    def _rename_room(self, request: Any) -> str:
        return self._make(Edit(rename_rooms={request.id: request.label}))

    def _merge(self, request: Any) -> str:
        return self._make(Edit(merge=[list(request.ids)]))

    def _make(self, edit: Edit) -> str:
        self._keeper.mapper.edit(**vars(edit))
        self._on_edit()
        if not self._keeper.save(even_if_unchanged=True):
            raise NopaError(f"{edit.summary()}, but {self._keeper.error}")
        return f"{edit.summary()}; saved {self._keeper.path}"
