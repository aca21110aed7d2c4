"""Running `tracedb view`, and asking it as the page does."""
import http.client
import json
import os
import subprocess
import urllib.parse

from support import TRACEDB


class Viewer:
    def __init__(self, store, *options, program=TRACEDB, browser=None, **popen):
        self.store = store
        if browser:
            popen["env"] = {**os.environ, "BROWSER": browser}
        else:
            options += ("--no-browser",)
        self.process = subprocess.Popen([program, "view", store, *options],
                                        stdout=subprocess.PIPE, text=True, **popen)
        self.url = self.process.stdout.readline().strip()
        self.address = urllib.parse.urlsplit(self.url)

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=60)
        if self.process.returncode:
            raise AssertionError(f"the viewer exited with {self.process.returncode}")

    def connect(self):
        return http.client.HTTPConnection(self.address.hostname, self.address.port, timeout=120)

    def request(self, path, method="GET", **headers):
        """The status and the body. The path starts at the root, without the token."""
        connection = self.connect()
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        body = response.read()
        connection.close()
        return response.status, body

    def path_of(self, question, arguments):
        return f"{self.address.path}ask/{question}?{urllib.parse.urlencode(arguments)}"

    def ask(self, question, arguments=(), method="GET"):
        return json.loads(self.request(self.path_of(question, arguments), method)[1])
