"""What may stand between a host and PostgreSQL."""

import contextlib
import select
import socket
import ssl
import threading


class Server:
    """Counts each connection to its `listener`, and serves it on a thread."""

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.count(client)
                threading.Thread(target=self.serve, args=[client], daemon=True).start()


class Relay(Server):
    """On a unix socket. It can lose answers and go silent."""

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

    def count(self, client):
        self.open.add(client)
        self.most_open = max(self.most_open, len(self.open))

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


class TlsProxy(Server):
    """It ends TLS, as a hosted database's front does. A long answer ends with a full record."""

    RECORD = 16384

    def __init__(self, certificate, target):
        self.target = str(target)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(certificate)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.connections = self.full_records = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def count(self, client):
        self.connections += 1

    def serve(self, plain):
        with plain, socket.socket(socket.AF_UNIX) as server, contextlib.suppress(OSError):
            server.connect(self.target)
            plain.recv(8)
            plain.sendall(b"S")
            with self.context.wrap_socket(plain, server_side=True) as client:
                while request := client.recv(1 << 20):
                    server.sendall(request)
                    answer = b""
                    while answer[-6:-1] != b"Z\0\0\0\5":  # ready for the next query
                        if not (data := server.recv(1 << 20)):
                            return
                        answer += data
                    self.full_records += len(answer) > self.RECORD
                    for end in range(len(answer) % self.RECORD, len(answer) + 1, self.RECORD):
                        client.sendall(answer[max(end - self.RECORD, 0) : end])
