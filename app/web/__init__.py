"""The small server behind every page.

    app = create_app()
    picture = LatestPicture()
    app.get("/")(lambda: flask.render_template("mine.html"))  # In app/pages; extends base.html.
    app.get("/picture", endpoint="picture")(picture.stream)
    app.get("/events", endpoint="events")(lambda: published_events(publisher))
    with serve(app, args.web) as site:
        log.info("open %s", site.url)

Pages load their scripts and styles from `/static/` (the files in app/pages): the security policy
allows nothing inline. app/pages/base.js has the browser's side of each helper. `RunState.of(app)`
is how the run tells its pages that it is going, stalled or over.
"""

from .feeds import Broadcast, published_events
from .picture import LatestPicture
from .run_state import RunState
from .server import Site, create_app, serve

__all__ = ["Broadcast", "LatestPicture", "RunState", "Site", "create_app", "published_events", "serve"]
