"""A relay between a unix socket and PostgreSQL's, which can lose answers and go silent."""

import contextlib
import select
import socket
import threading


class Relay:
    def __init__(self, folder, target):
        self.target = str(target)
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(folder / target.name))
        self.listener.listen()
        self.loses_answer = lambda request: False  # if true, the connection is cut in its place
        self.silenced = set()  # the connections that pass nothing on
        self.open = set()
        self.most_open = self.lost = 0
        self.requests = []
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.open.add(client)
                self.most_open = max(self.most_open, len(self.open))
                threading.Thread(target=self.serve, args=[client], daemon=True).start()

    def serve(self, client):
        with client, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            server.connect(self.target)
            self.pass_on(client, server)
        self.open.discard(client)

    def pass_on(self, client, server):
        doomed = False
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(1 << 20)):
                return
            if client in self.silenced:
                continue
            if source is client:
                self.requests.append(data)
                doomed = doomed or self.loses_answer(data)
                server.sendall(data)
            elif doomed:
                self.lost += 1
                return
            else:
                client.sendall(data)
