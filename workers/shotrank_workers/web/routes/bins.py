"""Bins, and the picks in them."""

from fastapi import APIRouter
from pydantic import BaseModel

from shotrank.api.bins import Pick
from shotrank.store.bins import Bin
from shotrank_workers.web.common import Key, Name, Seconds, Serial, Served

router = APIRouter(tags=["bins"])


class NamedBin(BaseModel):
    bin: Name


class BinRenaming(NamedBin):
    new_name: Name


class PickChange(BaseModel, extra="forbid"):
    start_s: Seconds | None = None
    end_s: Seconds | None = None
    place: Serial | None = None


class NewPick(NamedBin, PickChange):
    """Without times it is the shot or, given a concept, that concept's peak in the shot."""

    shot_id: Key
    concept: Name | None = None


@router.get("/bins")
def list_bins(collection: Served) -> list[Bin]:
    return collection.bins.list()


@router.post("/bins", status_code=201)
def create_bin(collection: Served, new: NamedBin) -> Bin:
    """An empty bin, or the one that has the name."""
    return collection.bins.create(new.bin)


@router.get("/bin")
def list_picks(collection: Served, bin: Name) -> list[Pick]:
    return collection.bins.picks(bin)


@router.patch("/bin", status_code=204)
def rename_bin(collection: Served, change: BinRenaming) -> None:
    collection.bins.rename(change.bin, change.new_name)


@router.delete("/bin", status_code=204)
def remove_bin(collection: Served, bin: Name) -> None:
    collection.bins.remove(bin)


@router.post("/picks", status_code=201)
def add_pick(collection: Served, new: NewPick) -> Pick:
    """The bin is made if need be. If it has this stretch already, that pick is the answer."""
    return collection.bins.add(new.bin, new.shot_id, new.start_s, new.end_s, new.concept, new.place)


@router.patch("/picks/{pick_id}")
def change_pick(collection: Served, pick_id: Serial, change: PickChange) -> Pick:
    if change.place and change.start_s is None and change.end_s is None:
        return collection.bins.move(pick_id, change.place)
    trimmed = collection.bins.trim(pick_id, change.start_s, change.end_s)
    return collection.bins.move(pick_id, change.place) if change.place else trimmed


@router.delete("/picks/{pick_id}", status_code=204)
def drop_pick(collection: Served, pick_id: Serial) -> None:
    collection.bins.drop(pick_id)
