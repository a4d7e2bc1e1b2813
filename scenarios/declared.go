package scenarios

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"example.com/contract-test/scenarios/contract"
	"example.com/contract-test/scenarios/payload"
)

// CheckProbes gives an error for each declared probe that cannot be sent. A schema that is still to
// be fetched from a registry is taken on trust.
func CheckProbes(c *contract.Contract) []*Error {
	var problems []*Error
	codecs := &Codecs{}
	for _, operation := range c.Operations {
		p := planner{Operation: &Operation{Operation: operation}, codecs: codecs}
		problems = append(problems, p.addAllDeclared()...)
	}
	return problems
}

func (p *planner) addAllDeclared() []*Error {
	var problems []*Error
	for _, probe := range p.Probes {
		if err := p.addDeclared(probe); err != nil && Unfetched(p.Input) != nil {
			p.note("probe %q cannot be planned until the schemas are fetched", probe.Name)
		} else if err != nil {
			problems = append(problems, &Error{probe.Position, fmt.Sprintf("probe %q cannot be sent: %v", probe.Name, err)})
		}
	}
	return problems
}

// addDeclared plans a probe of the document. Whatever it states is sent unchanged, but for TokenName.
func (p *planner) addDeclared(declared contract.Probe) error {
	var stated any
	var err error
	if declared = withPlaceholders(declared); declared.Payload != nil {
		if stated, err = payload.ParseJSON(declared.Payload); err != nil {
			return err
		}
	}
	index := p.messageOf(declared, stated)
	var d draft
	if declared.Payload == nil && declared.Raw == nil {
		d, err = p.validDraft(index)
	} else {
		d, err = p.envelope(index)
	}
	if err != nil {
		return err
	}
	if declared.Payload != nil {
		if d, err = p.withStatedPayload(d, stated); err != nil {
			return err
		}
	}
	probe := d.probe()
	if probe.Headers == nil {
		probe.Headers = declared.Headers
	}
	maps.Copy(probe.Headers, declared.Headers)
	if declared.Key != nil {
		probe.Key = declared.Key
	}
	if declared.Raw != nil {
		probe.Payload, probe.Raw = nil, []byte(*declared.Raw)
	}
	probe.Defect = cmp.Or(defectOf(d, probe.Raw), headerDefectOf(d, probe.Headers))
	p.Scenarios = append(p.Scenarios, &Scenario{
		Name: declared.Name, Kind: Declared, Expect: declared.Expect, Failures: declared.Failures, Probe: probe,
		Matches: declared.Matches, Before: declared.Before, Check: declared.Check, After: declared.After, Position: declared.Position,
	})
	return nil
}

func withPlaceholders(probe contract.Probe) contract.Probe {
	placed := func(text []byte) []byte { return bytes.ReplaceAll(text, []byte(TokenName), []byte(Placeholder)) }
	probe.Payload, probe.Key = placed(probe.Payload), placed(probe.Key)
	if probe.Raw != nil {
		probe.Raw = new(string(placed([]byte(*probe.Raw))))
	}
	probe.Headers, probe.Matches = maps.Clone(probe.Headers), slices.Clone(probe.Matches)
	for name, value := range probe.Headers {
		probe.Headers[name] = placed(value)
	}
	for i, match := range probe.Matches {
		probe.Matches[i].Equals = placed(match.Equals)
	}
	return probe
}

func (p *planner) withStatedPayload(d draft, stated any) (draft, error) {
	codec, err := p.codecs.Payload(d.message)
	if err != nil {
		return d, fmt.Errorf("%w; give its bytes under raw", err)
	}
	if _, err := codec.Encode(stated); err != nil {
		return d, err
	}
	d.value = stated
	open := func(location *contract.Location) bool {
		if location == nil || location.Part != contract.InPayload {
			return false
		}
		_, isStated := payload.At(stated, location.Path)
		return !isStated
	}
	// Filling in a required field would turn a probe that is invalid on purpose into a valid one.
	if open(d.correlation) && d.accepts(stated) {
		d = d.withIfValid(*d.correlation, tokenForms...)
	}
	if p.Reply != nil && open(p.Reply.AddressAt) {
		d = d.with(*p.Reply.AddressAt, p.Reply.Channel.Address)
	}
	return d, nil
}

func (p *planner) messageOf(declared contract.Probe, stated any) int {
	return max(0, slices.IndexFunc(Messages(p.Input), func(message *contract.Message) bool {
		if declared.Message != "" {
			return message.Name == declared.Message
		}
		return declared.Payload != nil && p.fits(message, stated)
	}))
}

func (p *planner) fits(message *contract.Message, value any) bool {
	codec, err := p.codecs.Payload(message)
	return err == nil && len(codec.Validate(value)) == 0
}

// defectOf says how a declared payload breaks its schema, if it does.
func defectOf(d draft, raw []byte) *Defect {
	if d.codec == nil {
		return nil
	}
	if raw != nil {
		var err error
		if d.value, err = d.codec.Decode(raw); err != nil {
			return unparseable()
		}
	}
	violations := d.codec.Validate(d.value)
	if len(violations) == 0 {
		return nil
	}
	return &Defect{
		Description: "the payload does not fit its schema",
		Location:    contract.Location{Part: contract.InPayload, Path: violations[0].Path},
	}
}

// headerDefectOf names a header that breaks its schema as it will be sent, if one does.
func headerDefectOf(d draft, headers map[string]json.RawMessage) *Defect {
	wire := map[string][]byte{}
	for name, text := range headers {
		value, _ := payload.ParseJSON(text)
		wire[name] = payload.HeaderBytes(value)
	}
	for _, violation := range d.headerSchema.Validate(wire) {
		if len(violation.Path) > 0 {
			return &Defect{
				Description: "header " + violation.Path[0] + " does not fit its schema",
				Location:    contract.Location{Part: contract.InHeader, Path: violation.Path[:1]},
			}
		}
	}
	return nil
}
