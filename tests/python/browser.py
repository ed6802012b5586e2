"""Firefox without a screen, driven over the WebDriver protocol."""

import contextlib
import http.client
import json
import os
import re
import subprocess

from benchmarks.store import conda_environment
from served import wait_until


class Browser:
    def __init__(self, port, program):
        self.port, self.session = port, ""
        options = {"binary": str(program), "args": ["-headless"]}
        wanted = {"moz:firefoxOptions": options, "timeouts": {"implicit": 20_000}}
        self.session = "/" + self.send("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def send(self, path, method="POST", **body):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, f"/session{self.session}{path}", json.dumps(body))
        reply = connection.getresponse()
        value = json.load(reply)["value"]
        connection.close()
        assert reply.status == 200, value
        return value

    def evaluate(self, script, *arguments):
        return self.send("/execute/sync", script=script, args=arguments)

    def open(self, url):
        self.send("/url", url=url)
        self.evaluate("""
            window.errors = [];
            onerror = onunhandledrejection = (error) => errors.push(`${error.reason ?? error}`);""")

    def wait_for(self, selector):
        (element,) = self.send("/element", using="css selector", value=selector).values()
        return f"/element/{element}"

    def click(self, selector):
        self.send(self.wait_for(selector) + "/click")

    def type(self, selector, text):
        element = self.wait_for(selector)
        self.send(element + "/clear")
        self.send(element + "/value", text=text)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((x) => x.textContent)"
        return self.evaluate(script, selector)


@contextlib.contextmanager
def firefox(home):
    folder = conda_environment("browser")
    variables = {"HOME": str(home), "LD_LIBRARY_PATH": str(folder / "lib")}
    command = [folder / "bin/geckodriver", "--port", "0", "--websocket-port", "0"]
    log = home / "driver.log"
    with log.open("w") as output:
        driver = subprocess.Popen(command, env=os.environ | variables, stdout=output)
    try:
        wait_until(lambda: "Listening" in log.read_text())
        port = int(re.search(r"Listening on \S+:(\d+)", log.read_text())[1])
        browser = Browser(port, folder / "bin/FirefoxApp/firefox")
        try:
            yield browser
        finally:
            browser.send("", "DELETE")
    finally:
        driver.terminate()
        driver.wait()
