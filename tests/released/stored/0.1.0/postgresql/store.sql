SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA moorage;
CREATE PROCEDURE moorage.apply_commit(IN writer bigint, IN writer_serial bigint, IN news text, IN log_name text, IN drop_log bigint, IN kinds text[], IN ids text[], IN expected bigint[], IN versions bigint[], IN datas text[], IN seqs bigint[], IN times bigint[], IN sources bigint[], IN turns text[], IN messages text[], INOUT refused bigint)
    LANGUAGE plpgsql
    AS $$
DECLARE log_number bigint;
BEGIN
  INSERT INTO writers VALUES (writer, writer_serial) ON CONFLICT (id)
    DO UPDATE SET serial = writer_serial WHERE writers.serial < writer_serial;
  IF FOUND THEN
    FOR i IN 1 .. cardinality(kinds) LOOP
      IF expected[i] = 0 THEN
        INSERT INTO records VALUES (kinds[i], ids[i], versions[i], datas[i])
          ON CONFLICT DO NOTHING;
      ELSE
        UPDATE records SET version = versions[i], data = datas[i]
          WHERE kind = kinds[i] AND id = ids[i] AND version = expected[i];
      END IF;
      IF NOT FOUND THEN
        refused := i;
        ROLLBACK;
        RETURN;
      ELSIF versions[i] = 0 THEN
        DELETE FROM records WHERE kind = kinds[i] AND id = ids[i];
      END IF;
    END LOOP;
    IF drop_log = 1 THEN
      DELETE FROM logs WHERE name = log_name RETURNING number INTO log_number;
      DELETE FROM entries WHERE log = log_number;
    ELSIF cardinality(seqs) > 0 THEN
      SELECT number INTO log_number FROM logs WHERE name = log_name;
      IF NOT FOUND THEN
        INSERT INTO logs VALUES (log_name) RETURNING number INTO log_number;
      END IF;
      INSERT INTO entries SELECT log_number, unnest(seqs), unnest(times),
        unnest(sources), unnest(turns), unnest(messages);
    END IF;
    IF writer_serial = 1 THEN
      DELETE FROM writers WHERE id = ANY (ARRAY(SELECT id FROM writers
        WHERE since < now() - interval '1 day' LIMIT 100 FOR UPDATE SKIP LOCKED));
    END IF;
  END IF;
  COMMIT;
  IF news IS NOT NULL THEN
    SET LOCAL synchronous_commit = off;
    PERFORM pg_notify(current_schema(), news);
    COMMIT;
  END IF;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE moorage.entries (
    log bigint NOT NULL,
    seq bigint NOT NULL,
    "time" bigint NOT NULL,
    source bigint NOT NULL,
    turn text,
    message text NOT NULL
);
CREATE TABLE moorage.logs (
    name text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL
);
ALTER TABLE moorage.logs ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME moorage.logs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE moorage.moorage_version (
    version integer
);
CREATE TABLE moorage.records (
    kind text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    data text
)
WITH (fillfactor='70');
CREATE TABLE moorage.writers (
    id bigint NOT NULL,
    serial bigint NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL
)
WITH (fillfactor='50');
COPY moorage.entries (log, seq, "time", source, turn, message) FROM stdin;
1	1	1798219986380	3	\N	{"type":"profile","folder":".moorage/9d83da0f31b864c4","profile":{"system_prompt":null,"instructions":null,"model":null,"rules":[{"kind":"fetch","decision":"deny"}],"disabled_tools":[],"mcp_servers":[],"skills":[],"subagents":[],"commands":[],"hooks":[],"files":[{"path":"notes.txt","text":"from the profile","executable":false}]},"tools":[{"name":"price","description":"Looks up a price","schema":{"type":"object"}}],"unsupported":[]}
1	2	1798219986380	2	\N	{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientInfo":{"name":"moorage","version":"0.1.0"},"clientCapabilities":{}}}
1	3	1798219986574	1	\N	{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"scripted-agent","version":"1"},"agentCapabilities":{"loadSession":false,"sessionCapabilities":{"resume":{}},"promptCapabilities":{"image":true,"embeddedContext":true}},"authMethods":[]}}
1	4	1798219986574	2	\N	{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":"/workspace","mcpServers":[{"name":"host","command":"/bin/sh","args":["-c",". ~/.moorage/9d83da0f31b864c4/mcp/host"],"env":[]}]}}
1	5	1798219986587	1	\N	{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s0c52b38a","modes":{"currentModeId":"default","availableModes":[{"id":"default","name":"default"},{"id":"plan","name":"plan"},{"id":"yolo","name":"yolo"}]},"configOptions":[{"id":"model","name":"model","category":"model","type":"select","currentValue":"small","options":[{"value":"small","name":"small"},{"value":"large","name":"large"}]},{"id":"thought_level","name":"thought_level","category":"thought_level","type":"select","currentValue":"low","options":[{"value":"low","name":"low"},{"value":"high","name":"high"}]}]}}
1	6	1798219986587	2	\N	{"jsonrpc":"2.0","id":3,"method":"session/set_config_option","params":{"sessionId":"s0c52b38a","configId":"model","value":"large"}}
1	7	1798219986590	1	\N	{"jsonrpc":"2.0","id":3,"result":{"configOptions":[{"id":"model","name":"model","category":"model","type":"select","currentValue":"large","options":[{"value":"small","name":"small"},{"value":"large","name":"large"}]},{"id":"thought_level","name":"thought_level","category":"thought_level","type":"select","currentValue":"low","options":[{"value":"low","name":"low"},{"value":"high","name":"high"}]}]}}
1	8	1798219986590	2	\N	{"jsonrpc":"2.0","id":4,"method":"session/set_mode","params":{"sessionId":"s0c52b38a","modeId":"default"}}
1	9	1798219986598	1	\N	{"jsonrpc":"2.0","id":4,"result":{}}
1	10	1798219986607	2	rich	{"jsonrpc":"2.0","id":5,"method":"session/prompt","params":{"sessionId":"s0c52b38a","prompt":[{"type":"text","text":"think hm; plan a,b; ask Build; cost 0.5; raw no message; remember plum; say é😀"}]}}
1	11	1798219986610	1	rich	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"hm"}}}}
1	12	1798219986613	1	rich	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"plan","entries":[{"content":"a","priority":"medium","status":"pending"},{"content":"b","priority":"medium","status":"pending"}]}}}
1	13	1798219986613	1	rich	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"tool_call","toolCallId":"call-1","title":"Build","kind":"execute","status":"pending"}}}
1	14	1798219986613	1	rich	{"jsonrpc":"2.0","id":0,"method":"session/request_permission","params":{"sessionId":"s0c52b38a","toolCall":{"toolCallId":"call-1","title":"Build","kind":"execute","status":"pending"},"options":[{"optionId":"yes","name":"Yes","kind":"allow_once"},{"optionId":"always","name":"Always","kind":"allow_always"},{"optionId":"no","name":"No","kind":"reject_once"}]}}
1	15	1798219986613	2	rich	{"jsonrpc":"2.0","id":0,"result":{"outcome":{"outcome":"selected","optionId":"yes"}}}
1	16	1798219986621	1	rich	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"[yes]"}}}}
1	17	1798219986621	1	rich	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"tool_call_update","toolCallId":"call-1","status":"completed"}}}
1	18	1798219986634	1	rich	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"usage_update","used":15,"size":1000,"cost":{"amount":0.5,"currency":"USD"}}}}
1	19	1798219986634	3	rich	{"type":"unreadable","reason":"not JSON at byte 1: lexical error: invalid string in json text.","text":"no message","reply_to":0}
1	20	1798219986634	1	rich	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"é😀"}}}}
1	21	1798219986634	1	rich	{"jsonrpc":"2.0","id":5,"result":{"stopReason":"end_turn","usage":{"inputTokens":10,"outputTokens":5,"totalTokens":15}}}
1	22	1798219986634	3	rich	{"type":"turn_end","status":"completed","stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":5,"cached_read_tokens":0,"cached_write_tokens":0,"total_tokens":15,"cost":0.5,"currency":"USD"}}
1	23	1798219986639	2	tool	{"jsonrpc":"2.0","id":6,"method":"session/prompt","params":{"sessionId":"s0c52b38a","prompt":[{"type":"text","text":"mcp host price {\\"item\\":\\"tea\\"}"}]}}
1	24	1798219986758	3	tool	{"type":"host_tool_call","id":"4c7d95b9c1975e05-24","name":"price","arguments":{"item":"tea"}}
1	25	1798219986760	3	tool	{"type":"host_tool_result","id":"4c7d95b9c1975e05-24","server":"cZFMdp","reply":{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"forty-two pence"}],"isError":false}}}
1	26	1798219986770	1	tool	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"forty-two pence"}}}}
1	27	1798219986770	1	tool	{"jsonrpc":"2.0","id":6,"result":{"stopReason":"end_turn","usage":{"inputTokens":10,"outputTokens":5,"totalTokens":15}}}
1	28	1798219986770	3	tool	{"type":"turn_end","status":"completed","stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":5,"cached_read_tokens":0,"cached_write_tokens":0,"total_tokens":15,"currency":null}}
1	29	1798219986779	2	failed	{"jsonrpc":"2.0","id":7,"method":"session/prompt","params":{"sessionId":"s0c52b38a","prompt":[{"type":"text","text":"error no luck"}]}}
1	30	1798219986800	1	failed	{"jsonrpc":"2.0","id":7,"error":{"code":-32603,"message":"no luck"}}
3	5	1798219987512	2	\N	{"jsonrpc":"2.0","id":3,"method":"session/set_mode","params":{"sessionId":"se30e1696","modeId":"default"}}
1	31	1798219986800	3	failed	{"type":"turn_end","status":"failed","stop_reason":null,"usage":{"input_tokens":0,"output_tokens":0,"cached_read_tokens":0,"cached_write_tokens":0,"total_tokens":0,"currency":null},"error":{"code":"agent","message":"the agent failed: no luck","retryable":false,"stderr":null}}
1	32	1798219986804	2	crashed	{"jsonrpc":"2.0","id":8,"method":"session/prompt","params":{"sessionId":"s0c52b38a","prompt":[{"type":"text","text":"stderr last words; crash 7"}]}}
1	33	1798219986839	3	crashed	{"type":"agent_stopped","error":{"code":"agent","message":"the agent exited with code 7","retryable":false,"stderr":"last words\\n"}}
1	34	1798219986839	3	crashed	{"type":"turn_end","status":"failed","stop_reason":null,"usage":{"input_tokens":0,"output_tokens":0,"cached_read_tokens":0,"cached_write_tokens":0,"total_tokens":0,"currency":null},"error":{"code":"agent","message":"the agent exited with code 7","retryable":false,"stderr":"last words\\n"}}
1	35	1798219986981	2	\N	{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientInfo":{"name":"moorage","version":"0.1.0"},"clientCapabilities":{}}}
1	36	1798219986981	3	resumed	{"type":"turn_queued","prompt":[{"type":"text","text":"recall"}]}
1	37	1798219987220	1	\N	{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"scripted-agent","version":"1"},"agentCapabilities":{"loadSession":false,"sessionCapabilities":{"resume":{}},"promptCapabilities":{"image":true,"embeddedContext":true}},"authMethods":[]}}
1	38	1798219987220	2	\N	{"jsonrpc":"2.0","id":2,"method":"session/resume","params":{"sessionId":"s0c52b38a","cwd":"/workspace","mcpServers":[{"name":"host","command":"/bin/sh","args":["-c",". ~/.moorage/9d83da0f31b864c4/mcp/host"],"env":[]}]}}
1	39	1798219987227	1	\N	{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s0c52b38a","modes":{"currentModeId":"default","availableModes":[{"id":"default","name":"default"},{"id":"plan","name":"plan"},{"id":"yolo","name":"yolo"}]},"configOptions":[{"id":"model","name":"model","category":"model","type":"select","currentValue":"small","options":[{"value":"small","name":"small"},{"value":"large","name":"large"}]},{"id":"thought_level","name":"thought_level","category":"thought_level","type":"select","currentValue":"low","options":[{"value":"low","name":"low"},{"value":"high","name":"high"}]}]}}
1	40	1798219987227	2	\N	{"jsonrpc":"2.0","id":3,"method":"session/set_config_option","params":{"sessionId":"s0c52b38a","configId":"model","value":"large"}}
1	41	1798219987232	1	\N	{"jsonrpc":"2.0","id":3,"result":{"configOptions":[{"id":"model","name":"model","category":"model","type":"select","currentValue":"large","options":[{"value":"small","name":"small"},{"value":"large","name":"large"}]},{"id":"thought_level","name":"thought_level","category":"thought_level","type":"select","currentValue":"low","options":[{"value":"low","name":"low"},{"value":"high","name":"high"}]}]}}
1	42	1798219987232	2	\N	{"jsonrpc":"2.0","id":4,"method":"session/set_mode","params":{"sessionId":"s0c52b38a","modeId":"default"}}
1	43	1798219987239	1	\N	{"jsonrpc":"2.0","id":4,"result":{}}
1	44	1798219987240	2	resumed	{"jsonrpc":"2.0","id":5,"method":"session/prompt","params":{"sessionId":"s0c52b38a","prompt":[{"type":"text","text":"recall"}]}}
1	45	1798219987255	1	resumed	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s0c52b38a","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"plum"}}}}
1	46	1798219987255	1	resumed	{"jsonrpc":"2.0","id":5,"result":{"stopReason":"end_turn","usage":{"inputTokens":10,"outputTokens":5,"totalTokens":15}}}
1	47	1798219987255	3	resumed	{"type":"turn_end","status":"completed","stop_reason":"end_turn","usage":{"input_tokens":10,"output_tokens":5,"cached_read_tokens":0,"cached_write_tokens":0,"total_tokens":15,"currency":null},"restored":"resumed"}
2	1	1798219987257	2	\N	{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientInfo":{"name":"moorage","version":"0.1.0"},"clientCapabilities":{"elicitation":{"form":{}}}}}
2	2	1798219987350	1	\N	{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"scripted-agent","version":"1"},"agentCapabilities":{"loadSession":false,"sessionCapabilities":{"resume":{}},"promptCapabilities":{"image":true,"embeddedContext":true}},"authMethods":[]}}
2	3	1798219987350	2	\N	{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":"/workspace","mcpServers":[]}}
2	4	1798219987358	1	\N	{"jsonrpc":"2.0","id":2,"result":{"sessionId":"sb8cc0055","modes":{"currentModeId":"default","availableModes":[{"id":"default","name":"default"},{"id":"plan","name":"plan"},{"id":"yolo","name":"yolo"}]},"configOptions":[{"id":"model","name":"model","category":"model","type":"select","currentValue":"small","options":[{"value":"small","name":"small"},{"value":"large","name":"large"}]},{"id":"thought_level","name":"thought_level","category":"thought_level","type":"select","currentValue":"low","options":[{"value":"low","name":"low"},{"value":"high","name":"high"}]}]}}
2	5	1798219987358	2	\N	{"jsonrpc":"2.0","id":3,"method":"session/set_mode","params":{"sessionId":"sb8cc0055","modeId":"default"}}
2	6	1798219987373	1	\N	{"jsonrpc":"2.0","id":3,"result":{}}
2	7	1798219987374	2	open	{"jsonrpc":"2.0","id":4,"method":"session/prompt","params":{"sessionId":"sb8cc0055","prompt":[{"type":"text","text":"say first; sh timeout 3000 sh -c 'until [ -e /tmp/go ]\\ndo sleep 0.1\\ndone'; say second"}]}}
2	8	1798219987378	1	open	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"sb8cc0055","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"first"}}}}
3	1	1798219987387	2	\N	{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientInfo":{"name":"moorage","version":"0.1.0"},"clientCapabilities":{"elicitation":{"form":{}}}}}
3	2	1798219987493	1	\N	{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"scripted-agent","version":"1"},"agentCapabilities":{"loadSession":false,"sessionCapabilities":{"resume":{}},"promptCapabilities":{"image":true,"embeddedContext":true}},"authMethods":[]}}
3	3	1798219987493	2	\N	{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":"/workspace","mcpServers":[]}}
3	4	1798219987512	1	\N	{"jsonrpc":"2.0","id":2,"result":{"sessionId":"se30e1696","modes":{"currentModeId":"default","availableModes":[{"id":"default","name":"default"},{"id":"plan","name":"plan"},{"id":"yolo","name":"yolo"}]},"configOptions":[{"id":"model","name":"model","category":"model","type":"select","currentValue":"small","options":[{"value":"small","name":"small"},{"value":"large","name":"large"}]},{"id":"thought_level","name":"thought_level","category":"thought_level","type":"select","currentValue":"low","options":[{"value":"low","name":"low"},{"value":"high","name":"high"}]}]}}
3	6	1798219987530	1	\N	{"jsonrpc":"2.0","id":3,"result":{}}
3	7	1798219987535	2	open	{"jsonrpc":"2.0","id":4,"method":"session/prompt","params":{"sessionId":"se30e1696","prompt":[{"type":"text","text":"ask Deploy"}]}}
3	8	1798219987538	1	open	{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"se30e1696","update":{"sessionUpdate":"tool_call","toolCallId":"call-1","title":"Deploy","kind":"execute","status":"pending"}}}
3	9	1798219987538	1	open	{"jsonrpc":"2.0","id":0,"method":"session/request_permission","params":{"sessionId":"se30e1696","toolCall":{"toolCallId":"call-1","title":"Deploy","kind":"execute","status":"pending"},"options":[{"optionId":"yes","name":"Yes","kind":"allow_once"},{"optionId":"always","name":"Always","kind":"allow_always"},{"optionId":"no","name":"No","kind":"reject_once"}]}}
3	10	1798219987556	3	queued	{"type":"turn_queued","prompt":[{"type":"text","text":"say next"}]}
4	1	1798219987559	3	\N	{"type":"profile","folder":".moorage/23d4fcb99537140f","profile":{"system_prompt":null,"instructions":null,"model":null,"rules":[],"disabled_tools":[],"mcp_servers":[],"skills":[],"subagents":[],"commands":[],"hooks":[],"files":[]},"tools":[{"name":"price","description":"Looks up a price","schema":{"type":"object"}}],"unsupported":[]}
4	2	1798219987559	2	\N	{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":1,"clientInfo":{"name":"moorage","version":"0.1.0"},"clientCapabilities":{"elicitation":{"form":{}}}}}
4	3	1798219987752	1	\N	{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":1,"agentInfo":{"name":"scripted-agent","version":"1"},"agentCapabilities":{"loadSession":false,"sessionCapabilities":{"resume":{}},"promptCapabilities":{"image":true,"embeddedContext":true}},"authMethods":[]}}
4	4	1798219987752	2	\N	{"jsonrpc":"2.0","id":2,"method":"session/new","params":{"cwd":"/workspace","mcpServers":[{"name":"host","command":"/bin/sh","args":["-c",". ~/.moorage/23d4fcb99537140f/mcp/host"],"env":[]}]}}
4	5	1798219987757	1	\N	{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s185c1cb3","modes":{"currentModeId":"default","availableModes":[{"id":"default","name":"default"},{"id":"plan","name":"plan"},{"id":"yolo","name":"yolo"}]},"configOptions":[{"id":"model","name":"model","category":"model","type":"select","currentValue":"small","options":[{"value":"small","name":"small"},{"value":"large","name":"large"}]},{"id":"thought_level","name":"thought_level","category":"thought_level","type":"select","currentValue":"low","options":[{"value":"low","name":"low"},{"value":"high","name":"high"}]}]}}
4	6	1798219987757	2	\N	{"jsonrpc":"2.0","id":3,"method":"session/set_mode","params":{"sessionId":"s185c1cb3","modeId":"default"}}
4	7	1798219987764	1	\N	{"jsonrpc":"2.0","id":3,"result":{}}
4	8	1798219987768	2	open	{"jsonrpc":"2.0","id":4,"method":"session/prompt","params":{"sessionId":"s185c1cb3","prompt":[{"type":"text","text":"mcp host price {\\"item\\":\\"cake\\"}"}]}}
4	9	1798219987887	3	open	{"type":"host_tool_call","id":"ae485bc65b31382b-9","name":"price","arguments":{"item":"cake"}}
\.
COPY moorage.logs (name, number) FROM stdin;
4c7d95b9c1975e05	1
6a245a08673b378b	2
7be7d8b338e5a5dc	3
ae485bc65b31382b	4
\.
COPY moorage.moorage_version (version) FROM stdin;
1
\.
COPY moorage.records (kind, id, version, data) FROM stdin;
store	identity	1798219984036000	{"id":"9105402ab852255b","format":1}
site	bubblewrap/c684c9664379b88c82c5384237eb0947	1798219984037000	{"provider":"bubblewrap","site":"4ddaed121f00b616 @HOME@","used":1798219984037,"format":1}
key	a1acc035c6644d4ca409b6febfeef580f7602337c8a1f6a3d01372fa2b17ec74	1798219984038000	{"sandbox":"bubblewrap/1488e8707a01a839","format":1}
sandbox	bubblewrap/1488e8707a01a839	1798219984038002	{"status":"running","layout":{"reference":"@HOME@/sandboxes/1488e8707a01a839","workspace":"/workspace","home":"/home/agent","state":"/var/lib/moorage","network":"none"},"key":"k","key_id":"a1acc035c6644d4ca409b6febfeef580f7602337c8a1f6a3d01372fa2b17ec74","tenant":"acme","created":1798219984007,"image":null,"site":"4ddaed121f00b616 @HOME@","format":1}
turn	7be7d8b338e5a5dc/queued	1798219987556000	{"digest":"c97eefccaeda23d0e3b07a6a03c1275dcae7b1f645b01e19899ab01dd1116ba4","first":10,"last":0,"format":1}
turn	7be7d8b338e5a5dc/open	1798219987535000	{"digest":"84a30bc48a58e403fda2aa66ac4851eacd4307376439dbfe4d6e954581ec50f4","first":7,"last":0,"format":1}
agent	scripted	1798219984968000	{"command":"/opt/agent --resume --modes","terminal_command":null,"ask_mode":"default","allow_mode":"default","format":1}
session	calling	1798219987560005	{"log":"ae485bc65b31382b","sandbox":"bubblewrap/8c235a627dc0a257","created":1798219987559,"cwd":"/workspace","tenant":"acme","agent":"scripted","command":"/opt/agent --resume --modes","ask_mode":"default","allow_mode":"default","permissions":"ask","start_timeout":60,"recap_messages":50,"recap_bytes":12000,"mcp_servers":[{"name":"host","command":"/bin/sh","args":["-c",". ~/.moorage/23d4fcb99537140f/mcp/host"],"env":[]}],"offers":[{"setting":{"id":"mode","category":"mode","value":"default","values":["default","plan","yolo"]},"method":"session/set_mode"},{"setting":{"id":"model","category":"model","value":"small","values":["small","large"]},"method":"session/set_config_option"},{"setting":{"id":"thought_level","category":"thought_level","value":"low","values":["low","high"]},"method":"session/set_config_option"}],"profile_seq":1,"profile_folder":".moorage/23d4fcb99537140f","tools":["price"],"last_seq":9,"agent_session":"s185c1cb3","has_history":true,"turns":[{"id":"open","digest":"97bba635b5e83925a1bc6e2c1fec04abe7314efa5df9ad3ab8933166896aef94","first":8,"version":1798219987768000,"timeout":31536000}],"last_turn":null,"run":{"id":"afdee018f8132c6d","previous":null,"phase":"ready","offset":870,"outbox":634,"last_call":4,"setup_method":"session/set_mode","prompt_call":4,"turn_began":1798219987768,"last_heard":1798219987768,"overrun":null,"model_error":null,"takes_images":true,"takes_files":true,"applied":{"mode":"default"},"applying":null,"calls_offset":138,"calls":[{"seq":9,"name":"price","turn":"open","server":"tvM0Xa","id":"1"}],"currency":null},"format":1}
sandbox	bubblewrap/8c235a627dc0a257	1798219985005002	{"status":"running","layout":{"reference":"@HOME@/sandboxes/8c235a627dc0a257","workspace":"/workspace","home":"/home/agent","state":"/var/lib/moorage","network":"allow_list"},"mounts":[{"host":"@AGENT@","path":"/opt/agent","writable":false}],"env":{"COLOUR":"green"},"secret_names":["TOKEN"],"key":null,"key_id":null,"tenant":"acme","created":1798219984983,"labels":{"team":"docs"},"ttl":31536000,"idle_pause":3600,"on_expiry":"pause","image":null,"allow_hosts":["api.example.test"],"site":"4ddaed121f00b616 @HOME@","format":1}
session	asking	1798219987387006	{"log":"7be7d8b338e5a5dc","sandbox":"bubblewrap/8c235a627dc0a257","created":1798219987387,"cwd":"/workspace","tenant":"acme","agent":"scripted","command":"/opt/agent --resume --modes","ask_mode":"default","allow_mode":"default","permissions":"ask","start_timeout":60,"recap_messages":50,"recap_bytes":12000,"offers":[{"setting":{"id":"mode","category":"mode","value":"default","values":["default","plan","yolo"]},"method":"session/set_mode"},{"setting":{"id":"model","category":"model","value":"small","values":["small","large"]},"method":"session/set_config_option"},{"setting":{"id":"thought_level","category":"thought_level","value":"low","values":["low","high"]},"method":"session/set_config_option"}],"profile_folder":null,"last_seq":10,"agent_session":"se30e1696","has_history":true,"turns":[{"id":"open","digest":"84a30bc48a58e403fda2aa66ac4851eacd4307376439dbfe4d6e954581ec50f4","first":7,"version":1798219987535000,"timeout":31536000},{"id":"queued","digest":"c97eefccaeda23d0e3b07a6a03c1275dcae7b1f645b01e19899ab01dd1116ba4","first":10,"version":1798219987556000}],"last_turn":null,"run":{"id":"5899acf489070575","previous":null,"phase":"ready","offset":1424,"outbox":511,"last_call":4,"setup_method":"session/set_mode","prompt_call":4,"turn_began":1798219987535,"last_heard":1798219987538,"overrun":null,"model_error":null,"takes_images":true,"takes_files":true,"applied":{"mode":"default"},"applying":null,"requests":[{"seq":9,"time":1798219987538,"id":"0","choices":[{"id":"yes","name":"","kind":"allow_once"},{"id":"always","name":"","kind":"allow_always"},{"id":"no","name":"","kind":"reject_once"}],"kind":"execute"}],"currency":null},"format":1}
turn	6a245a08673b378b/open	1798219987375000	{"digest":"d05d601acb997d5f7303615a9411e14f3fd7704af159fb1e28184bd2f64a5e7c","first":7,"last":0,"format":1}
turn	ae485bc65b31382b/open	1798219987768000	{"digest":"97bba635b5e83925a1bc6e2c1fec04abe7314efa5df9ad3ab8933166896aef94","first":8,"last":0,"format":1}
turn	4c7d95b9c1975e05/failed	1798219986779001	{"digest":"40069074fb98e88ae49f06f8a815b7466569310f83255e9bbb8664f046fcfcbb","first":29,"last":31,"format":1}
turn	4c7d95b9c1975e05/rich	1798219986607001	{"digest":"96a99485a5cac19168ed09d008b8e44891225dbb7d6d2bbf0daa2d85c71e8515","first":10,"last":22,"format":1}
turn	4c7d95b9c1975e05/crashed	1798219986804001	{"digest":"6341bc99e1312852ca8d1450c42169339ab758b4b752528797e738aec92a493b","first":32,"last":34,"format":1}
turn	4c7d95b9c1975e05/tool	1798219986640001	{"digest":"6b0d75aa1291f0f9cf1eb5d5923c551e2df33337c67ff1d3f722165214950658","first":23,"last":28,"format":1}
turn	4c7d95b9c1975e05/resumed	1798219986981001	{"digest":"ac6434a79961620699a42315996a624257283679bd001d529375e622c59c7858","first":36,"last":47,"format":1}
session	running	1798219987257005	{"log":"6a245a08673b378b","sandbox":"bubblewrap/8c235a627dc0a257","created":1798219987257,"cwd":"/workspace","tenant":"acme","agent":"scripted","command":"/opt/agent --resume --modes","ask_mode":"default","allow_mode":"default","permissions":"ask","start_timeout":60,"recap_messages":50,"recap_bytes":12000,"offers":[{"setting":{"id":"mode","category":"mode","value":"default","values":["default","plan","yolo"]},"method":"session/set_mode"},{"setting":{"id":"model","category":"model","value":"small","values":["small","large"]},"method":"session/set_config_option"},{"setting":{"id":"thought_level","category":"thought_level","value":"low","values":["low","high"]},"method":"session/set_config_option"}],"profile_folder":null,"last_seq":8,"agent_session":"sb8cc0055","has_history":true,"turns":[{"id":"open","digest":"d05d601acb997d5f7303615a9411e14f3fd7704af159fb1e28184bd2f64a5e7c","first":7,"version":1798219987375000,"timeout":31536000}],"last_turn":null,"run":{"id":"acb7442959649685","previous":null,"phase":"ready","offset":1039,"outbox":588,"last_call":4,"setup_method":"session/set_mode","prompt_call":4,"turn_began":1798219987374,"last_heard":1798219987378,"overrun":null,"model_error":null,"takes_images":true,"takes_files":true,"applied":{"mode":"default"},"applying":null,"currency":null},"format":1}
session	talk	1798219986380024	{"log":"4c7d95b9c1975e05","sandbox":"bubblewrap/8c235a627dc0a257","created":1798219986380,"cwd":"/workspace","tenant":"acme","metadata":{"ticket":"7"},"agent":"scripted","command":"/opt/agent --resume --modes","env":{"MOOD":"calm"},"secret_names":["SESSION_TOKEN"],"ask_mode":"default","allow_mode":"default","permissions":"allow","start_timeout":60,"answer_timeout":31536000,"rules":[{"kind":"fetch","decision":"deny"}],"recap_messages":50,"recap_bytes":12000,"mcp_servers":[{"name":"host","command":"/bin/sh","args":["-c",". ~/.moorage/9d83da0f31b864c4/mcp/host"],"env":[]}],"settings":{"model":"large"},"offers":[{"setting":{"id":"mode","category":"mode","value":"default","values":["default","plan","yolo"]},"method":"session/set_mode"},{"setting":{"id":"model","category":"model","value":"large","values":["small","large"]},"method":"session/set_config_option"},{"setting":{"id":"thought_level","category":"thought_level","value":"low","values":["low","high"]},"method":"session/set_config_option"}],"profile_seq":1,"profile_folder":".moorage/9d83da0f31b864c4","tools":["price"],"last_seq":47,"agent_session":"s0c52b38a","has_history":true,"last_turn":"resumed","run":{"id":"e5d74faaa2e16485","previous":"585173b64752c3c6","phase":"ready","offset":1561,"outbox":740,"last_call":5,"setup_method":"session/set_mode","turn_began":1798219987240,"last_heard":1798219987255,"overrun":null,"model_error":null,"takes_images":true,"takes_files":true,"applied":{"model":"large","mode":"default"},"applying":null,"currency":null},"format":1}
lease	tool/ae485bc65b31382b-9	1798219987888000	{"token":"d1d27bc3de0d039e","machine":"4e455d44-d433-49c5-9cc0-03234a5239e8/4026531836","pid":22091,"expires":1798219997888,"format":1}
\.
COPY moorage.writers (id, serial, since) FROM stdin;
1288704925174283234	9	2026-12-25 17:33:04.014235+00
-5354422166570114626	53	2026-12-25 17:33:04.980618+00
\.
SELECT pg_catalog.setval('moorage.logs_number_seq', 4, true);
ALTER TABLE ONLY moorage.entries
    ADD CONSTRAINT entries_pkey PRIMARY KEY (log, seq);
ALTER TABLE ONLY moorage.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY moorage.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (kind, id);
ALTER TABLE ONLY moorage.writers
    ADD CONSTRAINT writers_pkey PRIMARY KEY (id);
CREATE INDEX writers_since_idx ON moorage.writers USING btree (since);
