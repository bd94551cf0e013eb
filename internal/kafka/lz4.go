package kafka

import (
	"bytes"
	"sync"

	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// lz4Compressor frames batches as Java's producer does: in 64 KiB blocks, without a
// checksum of the content, which the batch's own CRC covers. franz-go's frames have
// that checksum and 1 MiB blocks, which cost producer, broker and consumer time and memory.
type lz4Compressor struct {
	level   lz4.CompressionLevel
	writers sync.Pool
}

func (c *lz4Compressor) Compress(dst *bytes.Buffer, src []byte, _ ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	w, pooled := c.writers.Get().(*lz4.Writer)
	if pooled {
		w.Reset(dst)
	} else {
		w = lz4.NewWriter(dst)
		if w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false), lz4.CompressionLevelOption(c.level)) != nil {
			return nil, kgo.CodecError
		}
	}
	if _, err := w.Write(src); err != nil || w.Close() != nil {
		return nil, kgo.CodecError
	}
	c.writers.Put(w)
	return dst.Bytes(), kgo.CodecLz4
}
