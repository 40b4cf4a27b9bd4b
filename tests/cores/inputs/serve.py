"""serve.py DIRECTORY COMMAND...: runs COMMAND with DIRECTORY as its only debuginfod server.

elfutils' own server listens on every interface, so this is a file server on loopback.
"""

import functools
import os
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

directory, *command = sys.argv[1:]
handler = functools.partial(SimpleHTTPRequestHandler, directory=directory)
with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    sys.exit(subprocess.call(command, env={**os.environ, "DEBUGINFOD_URLS": url}))
