package java

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestFloatText(t *testing.T) {
	for f, want := range map[float64]string{
		1: "1.0", -12.75: "-12.75", 9999999: "9999999.0", 1e7: "1.0E7", 0.001: "0.001", 1e-4: "1.0E-4", 2e23: "2.0E23", math.Copysign(0, -1): "-0.0",
		math.SmallestNonzeroFloat64: "4.9E-324", math.MaxFloat64: "1.7976931348623157E308", math.Inf(-1): "-Infinity", math.NaN(): "NaN",
	} {
		if got := string(AppendDouble([]byte("x"), f)); got != "x"+want {
			t.Errorf("got %s, want x%s", got, want)
		}
	}
	for f, want := range map[float32]string{0.1: "0.1", 1e-3: "0.001", 1e10: "1.0E10", 0x1p-12: "2.4414062E-4", math.SmallestNonzeroFloat32: "1.4E-45"} {
		if got := string(AppendFloat(nil, f)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFloatTextReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 50_000 {
		double, single := math.Float64frombits(random.Uint64()), math.Float32frombits(random.Uint32())
		if got, err := strconv.ParseFloat(string(AppendDouble(nil, double)), 64); err != nil || got != double && !math.IsNaN(double) {
			t.Fatalf("%v reads back as %v, %v", double, got, err)
		}
		if got, err := strconv.ParseFloat(string(AppendFloat(nil, single)), 32); err != nil || got != float64(single) && !math.IsNaN(float64(single)) {
			t.Fatalf("%v reads back as %v, %v", single, got, err)
		}
	}
}
