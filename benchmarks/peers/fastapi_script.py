"""Serve a scikit-learn pipeline with FastAPI. Usage: MODEL.joblib --port PORT."""

import sys

import fastapi
import joblib
import pydantic
import uvicorn

model = joblib.load(sys.argv[1])
app = fastapi.FastAPI()


class Request(pydantic.BaseModel):
    texts: list[str]


@app.post("/predict")
async def predict(request: Request):
    return {"predictions": model.predict(request.texts).tolist()}


uvicorn.run(app, port=int(sys.argv[3]), log_level="error", access_log=False)
