"""A stand-in for the XML API of Google Cloud Storage on loopback: gcs.py PORT S3-PORT

No emulator has that API's multipart uploads. It is S3's with other names for some headers, so this renames them and
passes each request on to an S3 server. It wants a token of the service account ladle@ladle.test, and does not check
the token's signature.
"""

import base64
import json
import sys
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def issuer(authorization: str) -> str | None:
    if not authorization.startswith("Bearer ") or authorization.count(".") != 2:
        return None
    claims = json.loads(base64.urlsafe_b64decode(authorization.split(".")[1] + "=="))
    return str(claims["iss"])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if issuer(self.headers.get("Authorization", "")) != "ladle@ladle.test":
            self.reply(403, {}, b"<Error><Code>AccessDenied</Code><Message>Access denied.</Message></Error>")
            return
        headers = {name.lower().replace("x-goog-", "x-amz-"): value for name, value in self.headers.items()}
        del headers["authorization"]
        # An object's ETag serves as its generation.
        generation = headers.pop("x-amz-if-generation-match", None)
        if generation is not None:
            headers["if-match"] = generation

        s3 = HTTPConnection("127.0.0.1", int(sys.argv[2]))
        s3.request(self.command, self.path, body, headers)
        response = s3.getresponse()
        headers = {name.lower().replace("x-amz-", "x-goog-"): value for name, value in response.getheaders()}
        headers.pop("transfer-encoding", None)
        if "etag" in headers:
            headers["x-goog-generation"] = headers["etag"]
        self.reply(response.status, headers, response.read())
        s3.close()

    def reply(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in {"content-length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = answer


class Server(ThreadingHTTPServer):
    request_queue_size = 128


Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
