db.runCommand({insert: "sacks", documents: [{_id: 3, grain: "oats", kg: 10}]})
db.runCommand({update: "sacks", updates: [{q: {_id: 1}, u: {$set: {kg: 20.25}}}]})
db.runCommand({delete: "sacks", deletes: [{q: {_id: 2}, limit: 1}]})
