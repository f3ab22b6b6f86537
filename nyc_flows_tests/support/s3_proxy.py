import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def s3_proxy(endpoint, ignored=()):
    """A loopback proxy in front of the S3 server at `endpoint`, which drops the request headers in `ignored`.

    It has `url` and `requests`. Each function in `before_put` is called once, before a conditional put is passed on.
    The answers to the next `lost_answers` conditional puts never reach the client.
    """
    proxy = SimpleNamespace(requests=[], before_put=[], lost_answers=0)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            proxy.requests.append(SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body))
            is_conditional = "If-Match" in self.headers or "If-None-Match" in self.headers
            if is_conditional and proxy.before_put:
                proxy.before_put.pop(0)()
            headers = {name: value for name, value in self.headers.items() if name not in (*ignored, "Expect")}
            server = HTTPConnection(endpoint.removeprefix("http://"))
            server.request(self.command, self.path, body, headers)
            answer = server.getresponse()
            content = answer.read()
            server.close()
            self.close_connection = True
            if is_conditional and proxy.lost_answers:
                proxy.lost_answers -= 1
                return
            self.send_response_only(answer.status)
            for name, value in answer.getheaders():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = forward

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        proxy.url = f"http://127.0.0.1:{listener.server_port}"
        try:
            yield proxy
        finally:
            listener.shutdown()
