"""Writes the videos that benchmarks are run on."""

import av


def write_video(path, pictures, rate, crf=18, preset="ultrafast", **options):
    """Encode (H, W, 3) RGB pictures with x264 and its `options`, and return the path."""
    options = {name: str(value) for name, value in dict(options, crf=crf, preset=preset).items()}
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", rate, options)
        for index, pixels in enumerate(pictures):
            if not index:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels)))
        video.mux(stream.encode())
    return path
