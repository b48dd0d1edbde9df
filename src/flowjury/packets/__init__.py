"""From the bytes of pcap and pcapng files to the flows that Zeek would log.

`meter` drives four stages, each a kernel over a block of packets: `records` finds the frames in a
file, `decoding` reads their headers, `table` adds them to flows, and `rows` writes ended flows.
"""
