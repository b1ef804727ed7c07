"""The file types of photos and videos."""

IMAGES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
VIDEOS = (
    *(".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm", ".mpg", ".mpeg", ".wmv", ".asf", ".flv"),
    *(".mts", ".m2ts", ".ts", ".3gp", ".mxf", ".ogv", ".h264", ".264", ".h265", ".hevc", ".mjpeg"),
    ".gif",
)
