package sqs

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestParseEndpoint(t *testing.T) {
	for address, want := range map[string]Config{
		"sqs://":                              {},
		"sqs://?region=eu-west-1":             {Region: "eu-west-1"},
		"http://localhost:4566/000000000000":  {Endpoint: "http://localhost:4566", Account: "000000000000"},
		"sqs://sqs.us-gov-west-1.example.com": {Endpoint: "https://sqs.us-gov-west-1.example.com", Region: "us-gov-west-1"},
	} {
		NewWithT(t).Expect(parseEndpoint(address)).To(Equal(&endpoint{want}), address)
	}
}
