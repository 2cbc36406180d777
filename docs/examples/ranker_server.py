"""A ranker behind HTTP, which recommends the most chosen items: python ranker_server.py PORT"""

import json
import sys
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODELS = {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request, answer = json.loads(self.rfile.read(int(self.headers["content-length"]))), {}
        if self.path == "/train":
            counts = Counter(row["item"] for row in request["interactions"])
            MODELS[request["model"]] = [item for item, _ in counts.most_common()]
        else:
            ranking, excluded = MODELS[request["model"]], (set(user["exclude"]) for user in request["users"])
            answer["slates"] = [[item for item in ranking if item not in no][: request["count"]] for no in excluded]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
