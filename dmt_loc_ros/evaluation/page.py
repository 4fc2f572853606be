"""Self-contained HTML: pictures are embedded, and all text is escaped."""

import base64
import io
from typing import Any

import cv2
import jinja2
from matplotlib.figure import Figure

from dmt_loc_ros.core.arrays import Image


def render_page(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("dmt_loc_ros.evaluation")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.get_template(template).render(**values).encode(errors="replace").decode()  # Odd file names.


def embed_figure(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110, bbox_inches="tight", metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"


def embed_image(image: Image) -> str:
    picture = cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(picture.tobytes()).decode()}"
