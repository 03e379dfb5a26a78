"""The gateway, beside a direct connection and tinyproxy. All servers are on this namespace's loopback."""

import socket
import subprocess
import time

from claude_safe.guest import sockets

ADDRESS, GIGABYTE = "93.184.216.250", 1_000_000_000
DOWNLOAD = f"curl -sf -o /dev/null -w %{{time_total}} -p http://{ADDRESS}/large"
# One connection, as agents keep. Prints the median wait for each answer's first event.
FIRST_BYTE = """python3 -c '
import http.client, os, statistics, time, urllib.parse
url = urllib.parse.urlsplit(os.environ["ANTHROPIC_BASE_URL"])
api, waits = http.client.HTTPConnection(url.netloc), []
for _ in range(300):
    start = time.perf_counter(); api.request("POST", url.path + "/v1/messages")
    answer = api.getresponse(); answer.read(1)
    waits.append(time.perf_counter() - start); answer.read()
print(statistics.median(waits))'"""


def answer(client):
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with client:
        while request := client.recv(65536):
            if b"/large" in request:
                client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % GIGABYTE)
                for block in [bytes(1_000_000)] * 1000:
                    client.sendall(block)
            else:
                client.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n.\r\n")
                time.sleep(0.001)
                client.sendall(b"0\r\n\r\n")


def gateway(machine, rounds, peer):
    machine.use_repo("gateway", 1)
    sockets.spawn(sockets.serve, socket.create_server((ADDRESS, 80)), answer)
    (machine.home / "proxy.conf").write_text("Port 8888\nListen 127.0.0.1\nLogLevel Critical\n")
    proxy = subprocess.Popen(["tinyproxy", "-d", "-c", machine.home / "proxy.conf"])
    env = {"ANTHROPIC_BASE_URL": f"http://{ADDRESS}"}
    machine.sh("claude-safe new mounted -d; CLAUDE_SAFE_TUNNEL=1 claude-safe new tunnelled -d", env=env)

    def record(row, column, script):
        machine.times[row, column].append(float(machine.sh(script, env=env)) * 1000)

    for _ in range(min(rounds, 4)):
        for task in ("mounted", "tunnelled"):
            record(f"An answer's first byte, {task}", "ours", f"claude-safe exec {task} -- {FIRST_BYTE}")
            record(f"An answer's first byte, {task}", "direct", FIRST_BYTE)
            record(f"A 1 GB download, {task}", "ours", f"claude-safe exec {task} -- {DOWNLOAD}")
            record(f"A 1 GB download, {task}", "tinyproxy", f"{DOWNLOAD} -x 127.0.0.1:8888")
            record(f"A 1 GB download, {task}", "direct", DOWNLOAD)
    proxy.terminate()


def fifty_tasks(machine, rounds, peer):
    machine.use_repo("fifty", 1)
    machine.sh("for n in $(seq 50); do claude-safe new t$n -d; done; sleep 3")
    machine.note_service_load("50 idle tasks")
