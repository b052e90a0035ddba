package flow

import (
	"bytes"
	"errors"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/settings"
)

// fileFormat is the version of a micro-workflow's file.
const fileFormat = 1

type generatedFile struct {
	Format    int    `yaml:"format"`
	Flow      string `yaml:"flow"`
	Microflow string `yaml:"microflow"`
	Site      string `yaml:"site,omitempty"`
	Base      string `yaml:"base,omitempty"`
	Priority  int    `yaml:"priority,omitempty"`
	Standby   bool   `yaml:"standby,omitempty"`
	Plan      struct {
		Fingerprint string `yaml:"fingerprint"`
		Microflows  int    `yaml:"microflows"`
	} `yaml:"plan,flow"`
	Consumer struct {
		To     []string         `yaml:"to,flow"`
		Topics []generatedTopic `yaml:"topics"`
	} `yaml:"consumer"`
	Vertices *yaml.Node `yaml:"vertices"`
	Producer struct {
		From   []string         `yaml:"from,flow"`
		Topics []generatedTopic `yaml:"topics"`
	} `yaml:"producer"`
}

type generatedTopic struct {
	Name  string   `yaml:"name"`
	From  string   `yaml:"from"`
	To    []string `yaml:"to,flow"`
	Marks string   `yaml:"marks,omitempty"`
}

// File returns the micro-workflow as a file that runs by itself from the directory dir.
func (m *Microflow) File(dir string) ([]byte, error) {
	if !m.HasFiles() && !m.HasTasks() {
		return m.encode("")
	}
	return m.encode(strings.ReplaceAll(m.Flow.Base(dir), "${", "$${"))
}

// HasFiles reports whether any vertex reads or writes one.
func (m *Microflow) HasFiles() bool {
	return slices.ContainsFunc(m.Vertices, func(v *Vertex) bool { return v.Path != "" && v.Path != operator.StandardStream })
}

// Stored returns the micro-workflow's file with no tie to a directory, for Flow.Parse.
func (m *Microflow) Stored() (string, error) {
	text, err := m.encode("")
	return string(text), err
}

func (m *Microflow) encode(base string) ([]byte, error) {
	file := generatedFile{Format: fileFormat, Flow: m.Flow.Name, Microflow: m.Name, Site: m.Site, Base: base, Vertices: &yaml.Node{Kind: yaml.MappingNode}}
	file.Priority, file.Standby = m.Flow.Priority, m.Flow.Standby
	file.Plan.Fingerprint, file.Plan.Microflows = m.Plan, m.PlanSize
	file.Consumer.To, file.Producer.From = m.ConsumerTo, m.ProducerFrom
	readers := map[Ref][]string{}
	for _, v := range m.Vertices {
		for _, ref := range v.From {
			readers[ref] = append(readers[ref], v.Name)
		}
		file.Vertices.Content = append(file.Vertices.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: v.Name}, v.resolved().YAML())
	}
	for _, t := range m.Reads {
		file.Consumer.Topics = append(file.Consumer.Topics, generatedTopic{t.Name, t.From.String(), readers[t.From], ""})
	}
	for _, t := range m.Writes {
		file.Producer.Topics = append(file.Producer.Topics, generatedTopic{t.Name, t.From.String(), t.To, t.Marks})
	}

	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(file), encoder.Close())
	return text.Bytes(), err
}

// resolved returns the vertex's definition with what it took from the rest of the flow written out.
func (v *Vertex) resolved() *settings.Node {
	n := &settings.Node{Kind: settings.Map, Items: []*settings.Node{{Kind: settings.Scalar, Name: "index", Text: strconv.Itoa(v.Index)}, listNode("key", v.Key)}}
	for _, item := range v.node.Items {
		if item.Name == "from" && v.rewired {
			n.Items = append(n.Items, listNode("from", v.InputNames()))
		} else if item.Name != "key" && !slices.Contains(generatedKeys, item.Name) && (item == v.settings || !slices.Contains(cutterKeys, item.Name)) {
			n.Items = append(n.Items, item)
		}
	}
	if v.FileInputs > 0 {
		n.Items = append(n.Items, &settings.Node{Kind: settings.Scalar, Name: "file_inputs", Text: strconv.Itoa(v.FileInputs)})
	}
	if v.Peers != nil {
		n.Items = append(n.Items, listNode("peers", v.Peers))
	}
	if v.dir != "" {
		n.Items = append(n.Items, v.node.Beside("paths_from", filepath.ToSlash(v.dir)))
	}
	if v.sideFiles != nil {
		n.Items = append(n.Items, v.packSideFiles())
	}
	return n
}

func listNode(name string, texts []string) *settings.Node {
	list := &settings.Node{Kind: settings.List, Name: name}
	for _, text := range texts {
		list.Items = append(list.Items, &settings.Node{Kind: settings.Scalar, Text: text})
	}
	return list
}

func (l *loader) readGenerated(root *settings.Node) {
	l.doc.QuotesMatter = false // they were checked in the flow's own file
	if format := root.Require("format", "1"); format.Int(fileFormat, 1, math.MaxInt32) != fileFormat {
		format.Failf("this file has format %s, and this version reads format %d; upgrade microflow", format.Text, fileFormat)
		return
	}
	root.Allow("format", "flow", "microflow", "site", "base", "priority", "standby", "plan", "consumer", "vertices", "producer")
	l.Name = readName(root.Require("flow", "my-flow"), "a flow")
	switch base := filepath.FromSlash(root.Get("base").String(".")); {
	case l.confinement != nil:
		l.Dir = l.confinement.choose(l.Dir, base)
	case filepath.IsAbs(base):
		l.Dir = base
	default:
		l.Dir = filepath.Join(resolveLinks(l.Dir), base)
	}
	consumer, producer := root.Require("consumer", "{}"), root.Require("producer", "{}")
	consumer.Allow("to", "topics")
	producer.Allow("from", "topics")
	m := &Microflow{
		Flow: l.Flow, Name: readName(root.Get("microflow"), "a micro-workflow"), Site: root.Get("site").String(""),
		ConsumerTo: consumer.Get("to").Strings(), Reads: readTopics(consumer),
		ProducerFrom: producer.Get("from").Strings(), Writes: readTopics(producer),
	}
	plan := root.Require("plan", "{fingerprint: …, microflows: 1}")
	plan.Allow("fingerprint", "microflows")
	m.Plan, m.PlanSize = plan.Require("fingerprint", "…").String(""), int(plan.Require("microflows", "1").Int(1, 1, math.MaxInt32))
	l.Generated, l.remote = m, map[Ref]bool{}
	for _, topic := range m.Reads {
		l.remote[topic.From] = true
	}
	l.readVertices(root)
	m.Vertices = l.Vertices
	for _, v := range l.Vertices {
		v.Site, v.Index = m.Site, int(v.node.Require("index", "0").Int(0, 0, math.MaxInt32))
		v.Peers = v.node.Get("peers").Strings()
		for _, ref := range v.From {
			edge := [2]string{ref.Vertex, v.Name}
			if l.byName[ref.Vertex] != nil && !slices.Contains(m.Edges[max(0, len(m.Edges)-len(v.From)):], edge) {
				m.Edges = append(m.Edges, edge)
			}
		}
	}
	for _, topic := range m.Writes {
		if v := l.byName[topic.From.Vertex]; v == nil || v.spec != nil && v.output(topic.From.Output) == nil {
			producer.Failf("the topic %s carries %q, which this file does not have; run refactor again", topic.Name, topic.From)
		} else if topic.Marks != MarksNone {
			v.NeedsMarks = true
		}
	}
	l.findMarkNeeds()
	for _, topic := range m.Reads {
		if l.byName[topic.From.Vertex] != nil {
			consumer.Failf("the topic %s carries %q, which is in this file; run refactor again", topic.Name, topic.From)
		}
	}
}

// resolveLinks makes a path safe to follow with "..", and keeps it short where it can.
func resolveLinks(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return dir
}

func readTopics(vertex *settings.Node) []*Topic {
	var topics []*Topic
	for _, n := range vertex.Get("topics").Elements() {
		n.Allow("name", "from", "to", "marks")
		topics = append(topics, &Topic{
			Name: n.Require("name", "flow.vertex").String(""), From: ParseRef(n.Require("from", "vertex").String("")), To: n.Get("to").Strings(),
			Marks: n.Get("marks").Choice(MarksAll, MarksNone, MarksThinned, MarksAll),
		})
	}
	return topics
}
