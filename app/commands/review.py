"""Check, correct and search the names on local pages.

Example:
  onscreen review onscreen-out --open
"""

import argparse
import logging
from contextlib import suppress
from pathlib import Path

from .. import options

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="one video's result, or a parent of several")
    parser.add_argument(
        "--gallery", type=Path, metavar="FILE", help="default: the one that the folder remembers"
    )
    options.add_options(parser, "models")
    parser.add_argument("--web", type=int, default=0, metavar="PORT", help="default: any free port")
    parser.add_argument("--open", action="store_true", help="open the page in the default browser")


def run(args: argparse.Namespace) -> None:
    import webbrowser

    from ...actors.engines.threads import one_thread
    from ..review.page import ReviewPage
    from ..review.review import Review
    from ..web import serve

    with one_thread(), Review(args.folder, args.gallery) as review:
        review.state(review.videos[0])  # A damaged result is refused here, and not on the page.
        page = ReviewPage(review, args.models)
        with serve(page.app, args.web, private=True) as site, suppress(KeyboardInterrupt):
            log.info("Open this address. Each correction is saved at once; Ctrl-C ends the review.")
            print(site.url, flush=True)
            if args.open:
                webbrowser.open(site.url)
            while True:
                page.tend()
