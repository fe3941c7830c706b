"""What every part of `Collection` builds on."""

from bitnear.errors import BitnearError
from bitnear.store.merge_policy import due_merges
from bitnear.store.results import Health, Info
from bitnear.store.storage import Storage
from bitnear.store.view import View


class CollectionBase:
    """Safe to share between threads. Reads never wait for a write."""

    def __init__(self, storage: Storage) -> None:
        self.name = storage.view.name
        self._current = storage
        self._ended: tuple[type[BitnearError], str] | None = None

    def __repr__(self) -> str:
        return f"<bitnear.Collection {self.name!r}>"

    def __len__(self) -> int:
        return len(self._storage.view)

    def __bool__(self) -> bool:
        return True

    def view(self) -> View:
        """The collection as it is now, unchanged by later writes."""
        return self._storage.view

    def info(self) -> Info:
        """The settings, and the number of rows."""
        view = self.view()
        settings = view.settings
        return Info(
            self.name,
            settings.bits,
            settings.measure,
            settings.beta,
            settings.bit_order,
            settings.fingerprint,
            len(view),
        )

    def health(self) -> Health:
        """How far the background merges are behind."""
        layers = self.view().layers
        return Health(len(layers), sum(layer.deleted for layer in layers), sum(map(len, due_merges(layers))))

    @property
    def _storage(self) -> Storage:
        if self._ended:
            kind, message = self._ended
            raise kind(message)
        return self._current
