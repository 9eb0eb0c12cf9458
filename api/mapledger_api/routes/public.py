"""What a public link shows, without a key: one figure and its report."""

from fastapi import APIRouter, Request, Response

from mapledger.pipeline import provenance
from mapledger.records import figures
from mapledger.reporting import report
from mapledger.schemas.figures import Figure, ImageFormat
from mapledger.schemas.report import Report
from mapledger_api import sending
from mapledger_api.auth import Stores
from mapledger_api.sending import gives

router = APIRouter(prefix="/public", tags=["public"])


def address(request: Request, figure: Figure) -> str:
    """Of the figure's permanent page."""
    base = request.app.state.backend.settings.public_url or str(request.base_url)
    return f"{base.rstrip('/')}{'/public' if figure.public else ''}/figures/{figure.id}"


@router.get("/figures/{id}/image.{format}", **gives("png", "svg", "pdf"))
def get_public_image(id: str, format: ImageFormat, backend: Stores) -> Response:
    """The image of a figure that its publisher made public."""
    return sending.figure_file(backend, figures.public(backend, id), f"image.{format}")


@router.get("/figures/{id}/report")
def get_public_report(id: str, response: Response, backend: Stores) -> Report:
    """Its report, without key names, other people's questions or row ids."""
    figure = figures.public(backend, id)
    response.headers.update(sending.notices(figure))
    return report.public(provenance.report_of(backend, figure))
