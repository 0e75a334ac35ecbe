"""Pictures and video: sheets, films, plots, and video files in and out."""
