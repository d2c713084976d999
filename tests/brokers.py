"""A real Mosquitto on loopback, and a client that notes all it hears."""

import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import paho.mqtt.client as paho
from processes import lacking, wait_until
from stream_servers import certified, free_port


class Mosquitto:
    def __init__(self, folder, *, login=None, tls=False):
        self.port, self.login, self.certificate = free_port(), login, None
        self.url = f"mqtt{'s' * tls}://127.0.0.1:{self.port}"
        self._program = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not self._program:
            lacking("mosquitto is not installed")
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1", "max_queued_messages 0"]
        if tls:
            _, self.certificate = certified(folder)
            lines += [f"certfile {self.certificate}", f"keyfile {folder / 'key.pem'}"]
        if login:
            subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "logins", *login], check=True)
        lines.append(f"password_file {folder / 'logins'}" if login else "allow_anonymous true")
        self._settings = folder / "mosquitto.conf"
        self._settings.write_text("\n".join(lines) + "\n")

    def start(self):
        def listens():
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        self.process = subprocess.Popen([self._program, "-c", self._settings], stderr=subprocess.DEVNULL)
        wait_until(listens, "the broker")
        return self

    def kill(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, kill

    @contextmanager
    def listener(self):
        """Gives what is heard, once the subscription stands."""
        heard, subscribed = Heard(), []
        client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda _client, _data, message: heard.append(message)
        if self.login:
            client.username_pw_set(*self.login)
        if self.certificate:
            client.tls_set(str(self.certificate))
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        try:
            wait_until(lambda: subscribed, "the subscription")
            yield heard
        finally:
            client.disconnect()
            client.loop_stop()


class Heard(list):
    def on(self, topic):
        texts = (message.payload.decode() for message in self if message.topic == topic)
        return [json.loads(text) if text.startswith("{") else text for text in texts]

    def last(self, topic, field=None):
        found = [None, *self.on(topic)][-1]
        return found and (found[field] if field else found)
