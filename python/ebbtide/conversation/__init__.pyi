from .chunks import Chunk as Chunk, chunk_text as chunk_text
from .messages import Message as Message, read_messages as read_messages
from .transcripts import transcript_messages as transcript_messages
