"""The searches that the pages have saved."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from shotrank.api.searches import Page, SavedSearch
from shotrank_workers.web.common import Key, Name, Served, Text

router = APIRouter(tags=["searches"])


class NewSearch(BaseModel, extra="forbid"):
    """The list at the address `#/PAGE?QUERY` of the web app."""

    name: Name
    page: Page
    query: dict[Key, list[Text]] = Field(max_length=50)
    replace: bool = False


class SearchRenaming(BaseModel):
    name: Name
    new_name: Name


@router.get("/searches")
def list_saved_searches(collection: Served) -> list[SavedSearch]:
    return collection.saved_searches.list()


@router.post("/searches", status_code=201)
def save_search(collection: Served, new: NewSearch) -> SavedSearch:
    """A name in use is refused, unless `replace` is given."""
    return collection.saved_searches.save(new.name, new.page, new.query, replace=new.replace)


@router.patch("/searches", status_code=204)
def rename_saved_search(collection: Served, change: SearchRenaming) -> None:
    collection.saved_searches.rename(change.name, change.new_name)


@router.delete("/searches", status_code=204)
def remove_saved_search(collection: Served, name: Name) -> None:
    collection.saved_searches.remove(name)
