package kafka

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// jsonWithSchema returns about 1 kB, as the JSON converter writes a table's row.
func jsonWithSchema(random *rand.Rand, id int) []byte {
	row := []byte(`{"schema":{"type":"struct","fields":[`)
	for _, field := range []string{"id", "customer", "email", "amount", "status", "note", "created_at", "updated_at"} {
		row = fmt.Appendf(row, `{"type":"int64","optional":true,"name":"org.apache.kafka.Type","version":1,"field":%q},`, field)
	}
	return fmt.Appendf(row, `],"optional":false,"name":"orders"},"payload":{"id":%d,"customer":%d,"email":"user%d@example.com","amount":%d,"status":"paid","note":"%x%x","created_at":%d,"updated_at":%d}}`,
		id, random.IntN(1e6), random.IntN(1e6), random.IntN(1e5), random.Uint64(), random.Uint64(), 1790000000000+random.IntN(1e9), 1790000000000+random.IntN(1e9))
}

// BenchmarkCompression is the ground for the default compression.type.
func BenchmarkCompression(b *testing.B) {
	compressorOf := func(codec kgo.CompressionCodec) kgo.Compressor {
		compressor, err := kgo.DefaultCompressor(codec)
		if err != nil {
			b.Fatal(err)
		}
		return compressor
	}
	codecs := []struct {
		name string
		kgo.Compressor
	}{{"lz4", &lz4Compressor{}}, {"snappy", compressorOf(kgo.SnappyCompression())}, {"zstd", compressorOf(kgo.ZstdCompression().WithLevel(1))}}
	for _, records := range []int{5, 500} {
		random := rand.New(rand.NewPCG(1, 2))
		var batch []byte
		for id := range records {
			batch = append(batch, jsonWithSchema(random, id)...)
		}
		for _, c := range codecs {
			packed, kind := c.Compress(new(bytes.Buffer), batch)
			b.Run(fmt.Sprintf("compress/%s/%d", c.name, records), func(b *testing.B) {
				var buffer bytes.Buffer
				for b.Loop() {
					buffer.Reset()
					c.Compress(&buffer, batch)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
				b.ReportMetric(float64(len(batch))/float64(len(packed)), "ratio")
			})
			b.Run(fmt.Sprintf("decompress/%s/%d", c.name, records), func(b *testing.B) {
				decompressor := kgo.DefaultDecompressor()
				for b.Loop() {
					if _, err := decompressor.Decompress(packed, kind); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
			})
		}
	}
}
