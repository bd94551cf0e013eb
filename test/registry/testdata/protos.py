"""Makes Protobuf classes without protoc."""

from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
)


def message_class(file_text, name=None):
    """Adds a FileDescriptorProto in text format to the default pool, and returns the class of its named or first message."""
    file = text_format.Parse(file_text, descriptor_pb2.FileDescriptorProto())
    pool = descriptor_pool.Default()
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name or file.message_type[0].name))
