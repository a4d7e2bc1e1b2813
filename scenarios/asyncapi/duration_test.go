package asyncapi

import (
	"fmt"
	"testing"
	"time"

	"example.com/contract-test/scenarios/contract"
)

func FuzzParseDuration(f *testing.F) {
	for _, seed := range []string{"PT1H2M3.5S", "PT0,5S", "P", "PT", "PT1S1S", "P1D", "PT-1S", "PT2562048H", "PT1S\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		duration, err := parseDuration(text)
		if err != nil {
			return
		}
		again, err := parseDuration(fmt.Sprintf("PT%d.%09dS", duration/time.Second, duration%time.Second))
		if duration < 0 || duration > contract.Longest || err != nil || again != duration {
			t.Fatalf("%q gives %v, which written again gives %v, %v", text, duration, again, err)
		}
	})
}
