"""What `serve` takes and gives. These check requests, and are its OpenAPI description."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import models_json_schema

from tamis.model.targets import MAX_CLASSES

Label = str | int | float | bool
Count = Annotated[int, Field(ge=0, le=MAX_CLASSES)]


_PLAIN_TEXT = {"content": {"text/plain": {"schema": {"type": "string"}}}}


class Texts(BaseModel):
    """Each text stands for every text field of the model. An object gives columns their own."""

    model_config = ConfigDict(strict=True, extra="forbid")
    texts: list[str | dict[str, str | float | bool | None]] = Field(examples=[["where is my card"]])
    top: Count = Field(0, description="How many classes, or terms of an explanation, to list.")


class Class(BaseModel):
    label: Label
    probability: float


class Prediction(BaseModel):
    prediction: Label | list[Label]
    confidence: float
    probability: float | None = Field(None, description="That of the positive class.")
    top: list[Class] | None = None


class Predictions(BaseModel):
    predictions: list[Prediction]


class Term(BaseModel):
    term: str
    field: str
    weight: float = Field(description="In log-odds: above 0 speaks for the class.")


class ClassTerms(Class):
    terms: list[Term]


class Explanation(BaseModel):
    prediction: Label | list[Label]
    confidence: float
    classes: list[ClassTerms]


class Explanations(BaseModel):
    explanations: list[Explanation]


class Health(BaseModel):
    status: str
    loaded: float = Field(description="When the model was loaded, in Unix seconds.")
    warning: str | None


class About(BaseModel):
    classes: list[Label]
    fields: dict[str, str]
    calibrated: bool = Field(description="If not, confidences only rank the answers.")
    max_body: int
    max_batch: int
    max_explained: int


class Error(BaseModel):
    error: str


def description(version: str, *, tokens: bool) -> dict[str, Any]:
    models = Texts, Predictions, Explanations, Health, About, Error
    place = "#/components/schemas/{model}"
    _, schemas = models_json_schema([(one, "validation") for one in models], ref_template=place)

    def content(model: type[BaseModel]) -> dict[str, Any]:
        schema = {"$ref": place.format(model=model.__name__)}
        return {"content": {"application/json": {"schema": schema}}}

    def operation(
        summary: str, answer: type[BaseModel] | None, *, posted: bool = False, open_: bool = False
    ) -> Any:
        failures = {"403": "The request came from another site."}
        failures |= {"401": "The token is missing or wrong."} if tokens and not open_ else {}
        if posted:
            failures |= {"413": "Over a limit.", "422": "Not the JSON that is described here."}
        good = content(answer) if answer else _PLAIN_TEXT
        responses = {
            code: {"description": text} | content(Error) for code, text in failures.items()
        }
        found: dict[str, Any] = {
            "summary": summary,
            "responses": {"200": {"description": summary} | good} | responses,
        }
        found |= {"requestBody": {"required": True} | content(Texts)} if posted else {}
        found |= {"security": [{"token": []}]} if "401" in failures else {}
        return {"post" if posted else "get": found}

    schemes = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "tamis serve", "version": version},
        "paths": {
            "/predict": operation("A prediction for each text", Predictions, posted=True),
            "/explain": operation("The terms behind each prediction", Explanations, posted=True),
            "/model": operation("The model's classes and fields, and the limits", About),
            "/health": operation("Whether a model is loaded", Health, open_=True),
            "/metrics": operation("Metrics for Prometheus", None),
        },
        "components": {"schemas": schemas["$defs"], "securitySchemes": schemes},
    }
