"""serve.py [--hang-up] DIRECTORY COMMAND...: runs COMMAND with DIRECTORY as its debuginfod server.

With --hang-up the server closes each connection unanswered.
elfutils' own server listens on every interface, so this is a file server on loopback.
"""

import functools
import os
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler

hangs_up = sys.argv[1] == "--hang-up"
directory, *command = sys.argv[1 + hangs_up :]
files = functools.partial(SimpleHTTPRequestHandler, directory=directory)
handler = BaseRequestHandler if hangs_up else files
with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    sys.exit(subprocess.call(command, env={**os.environ, "DEBUGINFOD_URLS": url}))
