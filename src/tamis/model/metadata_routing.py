"""scikit-learn's metadata routing, by which a meta-estimator passes on `sample_weight` and more.

scikit-learn's own mixin would import it with every `Classifier`. This one imports it only when a
method is called.
"""

import copy
from typing import Any, Self, TypeAlias

Request: TypeAlias = bool | str | None
"""True to receive the metadata, False not to, None to raise an error if it is passed, or the name
under which the meta-estimator receives it."""

# The value of `sklearn.utils.metadata_routing.UNCHANGED`.
_UNCHANGED = "$UNCHANGED$"
_METADATA = {
    "fit": ("sample_weight", "dev", "unlabelled"),
    "partial_fit": ("classes", "sample_weight"),
    "score": ("sample_weight",),
}


class MetadataRoutingMixin:
    """The `set_*_request` methods of a scikit-learn estimator."""

    def set_fit_request(
        self,
        *,
        sample_weight: Request = _UNCHANGED,
        dev: Request = _UNCHANGED,
        unlabelled: Request = _UNCHANGED,
    ) -> Self:
        """Say which metadata a meta-estimator should pass to `fit`."""
        return self._request("fit", sample_weight=sample_weight, dev=dev, unlabelled=unlabelled)

    def set_partial_fit_request(
        self, *, classes: Request = _UNCHANGED, sample_weight: Request = _UNCHANGED
    ) -> Self:
        """Say which metadata a meta-estimator should pass to `partial_fit`."""
        return self._request("partial_fit", classes=classes, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: Request = _UNCHANGED) -> Self:
        """Say which metadata a meta-estimator should pass to `score`."""
        return self._request("score", sample_weight=sample_weight)

    def get_metadata_routing(self) -> Any:
        """Return a `MetadataRequest` with the metadata that each method asks for."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if hasattr(self, "_metadata_request"):
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method, names in _METADATA.items():
            for name in names:
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def _request(self, method: str, **requests: Request) -> Self:
        from sklearn import get_config

        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                f"set_{method}_request needs metadata routing. "
                "Call sklearn.set_config(enable_metadata_routing=True) first."
            )
        routing = self.get_metadata_routing()
        for name, request in requests.items():
            if request != _UNCHANGED:
                getattr(routing, method).add_request(param=name, alias=request)
        # The default scorer of scikit-learn 1.6 looks for the requests under this name.
        self._metadata_request: Any = routing
        return self

    def _copy_requests_to(self, other: Self) -> None:
        if hasattr(self, "_metadata_request"):
            other._metadata_request = self.get_metadata_routing()
