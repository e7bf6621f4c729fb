"""A name server on loopback."""

from dnslib import QTYPE, RCODE, RR, A
from dnslib.server import DNSLogger, DNSServer


class Names:
    def __init__(self):
        self.table, self.asked, self.ttl = {}, [], 300
        self.queries = []  # the name in each, whatever the answer
        self.fails_with = None  # a response code for every query
        self._server = DNSServer(self, "127.0.0.1", 0, logger=DNSLogger("-request,-reply"))
        self._server.start_thread()
        self.address = f"127.0.0.1:{self._server.server.server_address[1]}"

    def resolve(self, request, handler):
        answer, name = request.reply(), str(request.q.qname).rstrip(".").lower()
        self.queries.append(name)
        if self.fails_with:
            answer.header.rcode = self.fails_with
        elif name not in self.table:
            answer.header.rcode = RCODE.NXDOMAIN
        elif request.q.qtype == QTYPE.A:
            self.asked.append(name)
            for address in self.table[name].split():
                answer.add_answer(RR(request.q.qname, rdata=A(address), ttl=self.ttl))
        return answer

    def close(self):
        self._server.stop()
        self._server.server.server_close()
