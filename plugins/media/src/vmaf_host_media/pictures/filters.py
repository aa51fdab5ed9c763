"""Chains of FFmpeg filters. Only numbers and our own names go into one."""

import av


def buffer_for(picture: av.VideoFrame) -> str:
    """Return the source filter of a graph that takes pictures like the given one."""
    return (
        f"buffer=video_size={picture.width}x{picture.height}:pix_fmt={picture.format.name}"
        f":pixel_aspect=1:colorspace={picture.colorspace}:range={picture.color_range}"
    )


def graph_of(*steps: str, threads: int = 1) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.threads = threads
    graph.link_nodes(
        *(graph.add(*step.split("=", 1)) for step in (*steps, "buffersink"))
    ).configure()
    return graph
